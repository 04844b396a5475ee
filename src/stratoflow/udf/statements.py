"""A function's statements, run over lifted values."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence

from stratoflow.plan.expressions import FALSE, Expr
from stratoflow.plan.shapes import Scalar, Struct
from stratoflow.udf.containers import concatenate, items_of
from stratoflow.udf.paths import Raises
from stratoflow.udf.scopes import SYMBOLS, Scope, refusal_of, unusable
from stratoflow.udf.source import Definition
from stratoflow.udf.values import (
    Duration,
    Items,
    Known,
    Stream,
    Unliftable,
    Value,
    as_list,
    choose,
    make_list,
)

_YIELDED = "<yielded>"  # in a generator, the variable that holds the list of its items so far


class Frame(Scope):
    _truth_only = False

    def run(self, definition: Definition, truth_only: bool) -> Value:
        """The function's result; or, with `truth_only`, a value that is just as true or false."""
        self._truth_only = truth_only
        for node in ast.walk(definition):
            if isinstance(node, ast.Global | ast.Nonlocal):
                raise refusal_of(node)
        generates = self.function.__code__.co_flags & inspect.CO_GENERATOR
        if isinstance(definition, ast.Lambda):
            if generates:
                raise Unliftable("a lambda that yields")
            return self._result(definition.body)
        if not generates:
            return self._finish(definition.body)
        self.variables[_YIELDED] = make_list([])
        return Stream(items_of(self._finish(definition.body)))

    def _finish(self, statements: Sequence[ast.stmt]) -> Value:
        """What the function gives, when these statements are all that is left of it."""
        for position, statement in enumerate(statements):
            match statement:
                case ast.Return():
                    result = self._result(statement.value)
                    return self.variables.get(_YIELDED, result)
                case ast.Continue():
                    break
                case ast.Raise():
                    raise Raises
                case ast.Assert() if __debug__:
                    return self._split(statement.test, statements[position + 1 :], [ast.Raise()])
                case ast.If() if _may_leave(statement):
                    rest = statements[position + 1 :]
                    return self._split(statement.test, [*statement.body, *rest], [*statement.orelse, *rest])
            self._execute(statement)
        return self.variables.get(_YIELDED, self._result(None))

    def _result(self, node: ast.expr | None) -> Value:
        if self._truth_only:
            return FALSE if node is None else self.condition(node)
        return self.value(node)

    def _split(self, test: ast.expr, then: Sequence[ast.stmt], otherwise: Sequence[ast.stmt]) -> Value:
        try:
            return self.path.choose(
                self.condition(test),
                lambda: self.copy()._finish(then),
                lambda: self.copy()._finish(otherwise),
            )
        except Unliftable as refusal:
            refusal.line = refusal.line or test.lineno
            raise

    def _execute(self, statement: ast.stmt) -> None:
        try:
            self._carry_out(statement)
        except Unliftable as refusal:
            refusal.line = refusal.line or statement.lineno
            raise

    def _carry_out(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign():
                value = self.value(statement.value)
                if isinstance(value, Stream) and len(statement.targets) > 1:
                    raise Unliftable("an iterator that is read twice")
                for target in statement.targets:
                    self.assign(target, value)
            case ast.AnnAssign(target=ast.Name()):
                if statement.value is not None:
                    self.assign(statement.target, self.value(statement.value))
            case ast.AugAssign(target=ast.Name() as target) if type(statement.op) in SYMBOLS:
                old = self.value(target)
                if not _is_immutable(old):
                    raise Unliftable(f"changing {target.id} in place")
                self.define(target.id, self.operate(statement.op, old, self.value(statement.value)))
            case ast.AugAssign():
                raise refusal_of(statement.target)
            case ast.If(body=then, orelse=otherwise):
                condition = self.condition(statement.test)
                self.variables = self.path.fork(
                    condition, lambda: self._after(then), lambda: self._after(otherwise), _merge
                )
            case ast.Expr(value=ast.Yield(value=item)):
                self._yield([self.value(item)])
            case ast.Expr(value=ast.YieldFrom(value=iterable)):
                self._yield(items_of(self.value(iterable)))
            case ast.Expr():
                result = self.value(statement.value)
                if not isinstance(result, Expr) or result.can_fail:
                    raise Unliftable("an expression that is evaluated only for its errors")
            case ast.For(orelse=[]) if _YIELDED in self.variables and _only_yields(statement):
                self._loop(statement)
            case ast.Pass() | ast.Assert():  # only under `python -O` does an assert come this way
                pass
            case _:
                raise refusal_of(statement)

    def _after(self, statements: Sequence[ast.stmt]) -> dict[str, Value]:
        frame = self.copy()
        for statement in statements:
            frame._execute(statement)
        return {name: self.path.narrowed(value) for name, value in frame.variables.items()}

    def _yield(self, items: Items) -> None:
        self.variables[_YIELDED] = concatenate([items_of(self._look_up(_YIELDED)), items])

    def _loop(self, loop: ast.For) -> None:
        """A generator's loop whose rounds hand nothing to each other, which is a comprehension."""

        def yielded(item: Value) -> Value:
            frame = self.copy()
            frame.variables[_YIELDED] = make_list([])
            frame.assign(loop.target, item)
            return as_list(items_of(frame._finish(loop.body)))

        items = items_of(self.value(loop.iter))
        self.forget(loop.target, *loop.body)
        self._yield(self.path.flat_map(items, yielded))


def _may_leave(statement: ast.stmt) -> bool:
    return any(
        isinstance(node, ast.Return | ast.Raise | ast.Assert | ast.Continue) for node in ast.walk(statement)
    )


def _only_yields(loop: ast.For) -> bool:
    return not any(isinstance(node, ast.Return | ast.Break) for node in ast.walk(loop))


def _is_immutable(value: Value) -> bool:
    if isinstance(value, Expr):
        return isinstance(value.shape, Scalar) or (
            isinstance(value.shape, Struct) and value.shape.cls is not dict
        )
    return isinstance(value, Duration) or (isinstance(value, Known) and type(value.value) is tuple)


def _merge(condition: Expr, then: dict[str, Value], otherwise: dict[str, Value]) -> dict[str, Value]:
    merged = {}
    for name in then | otherwise:
        try:
            if name not in then or name not in otherwise:
                raise Unliftable(f"the variable {name}, which may be undefined")
            merged[name] = choose(condition, then[name], otherwise[name])
        except Unliftable as refusal:
            merged[name] = unusable(refusal.reason)
    return merged
