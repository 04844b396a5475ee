"""Python's expressions, evaluated over lifted values."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self, cast

from stratoflow.plan import expressions as e
from stratoflow.plan.expressions import FALSE, NULL, TRUE, Expr
from stratoflow.udf import containers, formatting
from stratoflow.udf.comparisons import compare
from stratoflow.udf.containers import items_of
from stratoflow.udf.operators import binary, truth, unary
from stratoflow.udf.values import (
    Items,
    Known,
    Routine,
    Stream,
    Unliftable,
    Value,
    as_expr,
    as_list,
    constant,
    constant_of,
    describe,
    make_list,
    negation,
)

if TYPE_CHECKING:
    from stratoflow.udf.calls import Lifter

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.UAdd: "+",
    ast.USub: "-",
    ast.Invert: "~",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_CONSTRUCTS = {
    "For": "a for loop",
    "While": "a while loop",
    "Try": "a try statement",
    "With": "a with statement",
    "Match": "a match statement",
    "Delete": "a del statement",
    "Global": "a global statement",
    "Nonlocal": "a nonlocal statement",
    "Import": "an import",
    "ImportFrom": "an import",
    "FunctionDef": "a nested function",
    "SetComp": "a set comprehension",
    "NamedExpr": "an assignment expression",
    "Attribute": "an assignment to an attribute",
    "Subscript": "an assignment to an item",
    "BinOp": "the @ operator",
}


def refusal_of(node: ast.AST) -> Unliftable:
    kind = type(node).__name__
    return Unliftable(_CONSTRUCTS.get(kind, f"a {kind.lower()} construct"), getattr(node, "lineno", None))


def unusable(reason: str) -> Value:
    """The value of a variable that stops the lifter only if it is read."""
    return Known(Unliftable(reason))


class Scope:
    def __init__(self, lifter: Lifter, function: FunctionType, variables: dict[str, Value]) -> None:
        self.lifter = lifter
        self.path = lifter.path
        self.function = function
        self.variables: dict[str, Value] = {}
        for name, value in variables.items():
            self.define(name, value)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.variables = dict(self.variables)
        return other

    def define(self, name: str, value: Value) -> None:
        if isinstance(value, Stream | Routine):
            raise Unliftable(f"{describe(value)} kept in a variable")
        self.variables[name] = value

    def forget(self, *nodes: ast.AST) -> None:
        """Make the variables that these nodes assign unusable, until they are assigned again."""
        for part in (part for node in nodes for part in ast.walk(node)):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                self.variables[part.id] = unusable(f"the variable {part.id}, which a loop changes")

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name():
                self.define(target.id, value)
            case ast.Starred():
                self.assign(target.value, value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                star = next(
                    (index for index, part in enumerate(targets) if isinstance(part, ast.Starred)), None
                )
                for part, item in zip(targets, containers.unpack(value, len(targets), star), strict=True):
                    self.assign(part, item)
            case _:
                raise refusal_of(target)

    def _look_up(self, name: str) -> Value:
        function, code = self.function, self.function.__code__
        if name in self.variables:
            value = self.variables[name]
            if isinstance(value, Known) and isinstance(value.value, Unliftable):
                raise value.value
            return value
        if name in code.co_freevars and function.__closure__:
            try:
                return constant(function.__closure__[code.co_freevars.index(name)].cell_contents)
            except ValueError:
                pass  # an empty cell
        elif name not in code.co_varnames + code.co_cellvars:
            for namespace in function.__globals__, cast(Any, function).__builtins__:
                if name in namespace:
                    return constant(namespace[name])
        raise Unliftable(f"the undefined name {name}")

    def value(self, node: ast.expr | None) -> Value:
        if node is None:
            return NULL
        try:
            self.lifter.take_step()
            return self.path.narrowed(self._evaluate(node))
        except Unliftable as refusal:
            refusal.line = refusal.line or node.lineno
            raise

    def condition(self, node: ast.expr) -> Expr:
        """The truth of an expression, whose alternatives need not be of one type."""
        if isinstance(node, ast.BoolOp):
            return as_expr(self._short_circuit(node.op, node.values, as_truth=True))
        if isinstance(node, ast.IfExp):
            then, otherwise = partial(self.condition, node.body), partial(self.condition, node.orelse)
            return as_expr(self.path.choose(self.condition(node.test), then, otherwise))
        return truth(self.value(node))

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant():
                return constant(node.value)
            case ast.Name():
                return self._look_up(node.id)
            case ast.Attribute():
                return self.lifter.attribute(self.value(node.value), node.attr)
            case ast.Subscript(slice=ast.Slice() as bounds):
                parts = node.value, bounds.lower, bounds.upper, bounds.step
                return containers.slice_of(*map(self.value, parts))
            case ast.Subscript():
                return containers.subscript(self.value(node.value), self.value(node.slice))
            case ast.Call():
                callee = self.value(node.func)
                arguments = containers.fixed(self._parts(node.args), "arguments")
                return self.lifter.call(callee, arguments, self._keywords(node.keywords))
            case ast.BinOp() if type(node.op) in SYMBOLS:
                return self.operate(node.op, self.value(node.left), self.value(node.right))
            case ast.UnaryOp(op=ast.Not()):
                return negation(self.condition(node.operand))
            case ast.UnaryOp():
                return unary(SYMBOLS[type(node.op)], self.value(node.operand))
            case ast.BoolOp():
                return self._short_circuit(node.op, node.values, as_truth=False)
            case ast.Compare():
                return self._chain(self.value(node.left), node.ops, node.comparators)
            case ast.IfExp(body=then, orelse=otherwise):
                condition = self.condition(node.test)
                return self.path.choose(condition, lambda: self.value(then), lambda: self.value(otherwise))
            case ast.Tuple():
                return self._tuple(node)
            case ast.List():
                return containers.concatenate(self._parts(node.elts))
            case ast.Set():
                return Known(frozenset(self._member(item) for item in node.elts))
            case ast.Dict():
                return self._dict(node)
            case ast.JoinedStr():
                return formatting.concatenate([as_expr(self.value(part)) for part in node.values])
            case ast.FormattedValue():
                specification = constant_of(self.value(node.format_spec), "a format") or ""
                conversion = None if node.conversion < 0 else chr(node.conversion)
                return formatting.formatted(self.value(node.value), specification, conversion)
            case ast.ListComp():
                return as_list(self._comprehension(node.elt, node.generators))
            case ast.GeneratorExp():
                return Stream(self._comprehension(node.elt, node.generators))
            case ast.DictComp():
                pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
                return self.lifter.call(Known(dict), [Stream(self._comprehension(pair, node.generators))], {})
            case ast.Lambda():
                return self._lambda(node)
        raise refusal_of(node)

    def operate(self, operator: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(operator, ast.Mod) and isinstance(left, e.Literal) and type(left.value) is str:
            return formatting.percent(left.value, right)
        return binary(SYMBOLS[type(operator)], left, right)

    def _parts(self, nodes: Sequence[ast.expr]) -> list[Items]:
        return [
            items_of(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
            for node in nodes
        ]

    def _keywords(self, keywords: Sequence[ast.keyword]) -> dict[str, Value]:
        named: dict[str, Value] = {}
        for keyword in keywords:
            value = self.value(keyword.value)
            more = containers.entries_of(value) if keyword.arg is None else {keyword.arg: value}
            if more.keys() & named.keys():
                raise Unliftable("a keyword argument given twice")
            named |= more
        return named

    def _tuple(self, node: ast.Tuple) -> Value:
        items = containers.fixed(self._parts(node.elts), "a tuple")
        if items and all(isinstance(item, Known) for item in items):  # such as the classes for `isinstance`
            return Known(tuple(constant_of(item, "an item") for item in items))
        return containers.make_tuple([items])

    def _member(self, node: ast.expr) -> object:
        value = self.value(node)
        if not all(isinstance(part, e.Literal | e.Make) for part in e.walk(as_expr(value))):
            raise Unliftable("a set that is not a constant")
        member = constant_of(value, "a set")
        try:
            hash(member)
        except TypeError:
            raise Unliftable("a set of unhashable items") from None
        return member

    def _dict(self, node: ast.Dict) -> Value:
        entries: dict[object, Value] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                entries.update(containers.entries_of(self.value(value)).items())
            elif isinstance(name := self.value(key), e.Literal) and type(name.value) in (str, int):
                entries[name.value] = self.value(value)
            else:
                raise Unliftable("a dict key that is not a constant")
        if entries and all(isinstance(value, e.Literal) for value in entries.values()):
            return Known({name: constant_of(value, "an entry") for name, value in entries.items()})  # a table
        return containers.make_dict(entries)

    def _short_circuit(self, operator: ast.boolop, nodes: Sequence[ast.expr], as_truth: bool) -> Value:
        first = self.condition(nodes[0]) if as_truth else self.value(nodes[0])
        if len(nodes) == 1:
            return first
        holds, is_or = truth(first), isinstance(operator, ast.Or)
        decided = (TRUE if is_or else FALSE) if holds is first else first
        outcomes = [
            lambda: self._short_circuit(operator, nodes[1:], as_truth),
            lambda: self.path.narrowed(decided),
        ]
        return self.path.choose(holds, outcomes[is_or], outcomes[not is_or])

    def _chain(self, left: Value, operators: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Value:
        right = self.value(nodes[0])
        holds = compare(SYMBOLS[type(operators[0])], left, right)
        if len(nodes) == 1:
            return holds
        return self.path.choose(holds, lambda: self._chain(right, operators[1:], nodes[1:]), lambda: FALSE)

    def _comprehension(self, element: ast.expr, clauses: Sequence[ast.comprehension]) -> Items:
        clause, *later = clauses
        items = items_of(self.value(clause.iter))

        def inside(item: Value) -> Scope:
            scope = self.copy()
            scope.forget(*(other.target for other in later))
            scope.assign(clause.target, item)
            return scope

        def results(scope: Scope, tests: Sequence[ast.expr]) -> Value:
            if tests:
                passes = scope.condition(tests[0])
                return self.path.choose(passes, lambda: results(scope, tests[1:]), lambda: make_list([]))
            return as_list(scope._comprehension(element, later) if later else [scope.value(element)])

        if not later and not clause.ifs:
            return self.path.map(items, lambda item: inside(item).value(element))
        return self.path.flat_map(items, lambda item: results(inside(item), clause.ifs))

    def _lambda(self, node: ast.Lambda) -> Value:
        signature = node.args
        if signature.defaults or signature.vararg or signature.kwarg or signature.kwonlyargs:
            raise Unliftable("an inner lambda with more than plain parameters")
        names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]

        def apply(arguments: list[Value], named: dict[str, Value]) -> Value:
            if named or len(arguments) != len(names):
                raise Unliftable("a call to a lambda with these arguments")
            scope = self.copy()
            for name, argument in zip(names, arguments, strict=True):
                scope.define(name, argument)
            return scope.value(node.body)

        return Routine(apply)
