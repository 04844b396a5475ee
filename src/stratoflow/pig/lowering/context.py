"""What one statement is lowered with."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from stratoflow.pig.errors import PigError, Position
from stratoflow.pig.lowering.environment import Environment, PigFunction
from stratoflow.pig.lowering.relations import Relation, Table, Tables
from stratoflow.pig.syntax import ast
from stratoflow.pig.types import PigTypeError, Schema, TupleType, Typed
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op
from stratoflow.plan.shapes import optional
from stratoflow.plan.steps import Step


@contextmanager
def placed(at: Position) -> Iterator[None]:
    """Gives a type error its position."""
    try:
        yield
    except PigTypeError as error:
        message = str(error)
        raise PigError(message[:1].upper() + message[1:] + "." * (message[-1:] not in ".?"), at) from None


class Bindings:
    """What a statement's names meant when it was checked. It is lowered again for each run."""

    def __init__(
        self, environment: Environment, aliases: dict[str, Relation], sites: Iterator[int], step: Step
    ) -> None:
        self.step = step
        self.aliases = aliases
        self.scalars: dict[str, Relation] = {}
        self._environment = environment
        self._sites = sites
        self._calls: dict[int, tuple[PigFunction, int]] = {}

    def function(self, call: ast.Call) -> tuple[PigFunction, int]:
        if id(call) not in self._calls:
            self._calls[id(call)] = self._environment.function(call.function, call.at), next(self._sites)
        return self._calls[id(call)]

    def close(self) -> None:
        self.aliases = dict(self.scalars)


class Context:
    """One lowering of one statement. Its methods add nodes that answer to the statement's step."""

    def __init__(self, bindings: Bindings, tables: Tables) -> None:
        self.bindings = bindings
        self.step = bindings.step
        self.steps = (bindings.step,)
        self.nested: dict[str, Schema | None] = {}
        self._tables = tables
        self._scalars: dict[e.Var, tuple[Table, str]] = {}
        self._items = itertools.count()

    def item(self, items: e.Expr) -> e.Var:
        """A new variable for the items of a list."""
        return e.Var(f"{self.step.identity.hex()}_{next(self._items)}", e.item_shape(items.shape))

    def scalar(self, alias: str, advice: str) -> Typed:
        """The only row of a relation, as a variable that `project` and `filter` give its value."""
        relation = self.bindings.scalars[alias] = self.bindings.aliases[alias]
        table = self._tables(relation)
        variable = e.Var(f"scalar {alias}", optional(table.node.shape))
        self._scalars[variable] = table, f"{alias} is used as a scalar, but has more than one row{advice}"
        return Typed(TupleType(table.schema), variable)

    def project(self, node: op.Node, value: e.Expr) -> op.Node:
        value = e.attribute_to(self.step, value)
        if not self._scalars.keys().isdisjoint(value.variables):
            # What needs no scalar comes first, so that it can still aggregate a group.
            early = self._independent_parts(value)
            first = op.Project(node, e.make(*early), steps=self.steps)
            later = e.Var("early", first.shape)
            value = e.substitute(value, {part: e.field(later, index) for index, part in enumerate(early)})
            node, value, _ = self._attached(first, value, later)
        return node if value is node.row else op.Project(node, value, steps=self.steps)

    def filter(self, node: op.Node, predicate: e.Expr) -> op.Node:
        attached, predicate, row = self._attached(node, e.attribute_to(self.step, predicate), node.row)
        return self.project(op.Filter(attached, predicate, steps=self.steps), row)

    def keyed(self, node: op.Node, keys: Sequence[e.Expr]) -> tuple[op.Node, e.Expr, list[e.Expr]]:
        """A node, and its old row and the keys in it. A shuffle reads a key twice, so it is computed here."""
        if all(e.is_structural(key) and key.variables <= {node.row} for key in keys):
            return node, node.row, list(keys)
        node = self.project(node, e.make(node.row, *keys))
        return node, e.field(node.row, 0), [e.field(node.row, 1 + index) for index in range(len(keys))]

    def _attached(self, node: op.Node, expr: e.Expr, row: e.Var) -> tuple[op.Node, e.Expr, e.Expr]:
        """The node with the scalars that an expression reads; and over that, the expression and `row`."""
        places: dict[e.Expr, e.Expr] = {row: node.row}
        for variable, (table, complaint) in self._scalars.items():
            if variable in expr.variables:
                node = op.Attach(node, op.Limit(table.node, 2), complaint, steps=self.steps)
                places = {old: e.compose(new, e.field(node.row, 0)) for old, new in places.items()}
                places[variable] = e.field(node.row, 1)
        return node, e.substitute(expr, places), places[row]

    def _independent_parts(self, value: e.Expr) -> list[e.Expr]:
        """The largest parts that read the row alone, and cannot fail where they would have been skipped."""
        found: dict[e.Expr, None] = {}
        seen, pending = set(), [(value, True)]
        while pending:
            if (entry := pending.pop()) in seen:
                continue
            seen.add(entry)
            expr, certain = entry
            alone = {variable.name for variable in expr.variables} == {"row"}
            if alone and (certain or not (expr.anchored or expr.volatile)):
                found[expr] = None
            else:
                lazy = isinstance(expr, e.If | e.Each)
                pending += [(child, certain and not (lazy and i)) for i, child in enumerate(expr.children)]
        return list(found)
