"""Has a reader pick items and convert text, where it offers to: it does both more cheaply than a query.

    aggregate(sum(number(row.fields[3]))) of source(fields)   ->   aggregate(sum(row.n)) of source(fields, n)

What is then no longer read is left for pruning to drop.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from stratoflow.optimizer.estimates import Estimator
from stratoflow.optimizer.rules.merge_projections import merge_projections
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op
from stratoflow.plan.endpoints import Errand
from stratoflow.plan.graph import transform
from stratoflow.plan.shapes import Struct

_LONGEST_CHAIN = 8  # of operators between a call and its reader
_LEAST_SHARE = 0.4  # of the reader's rows that must reach a conversion, for it to pay on all of them


def send_errands(roots: Sequence[op.Node], estimator: Estimator) -> list[op.Node]:
    plan = list(roots)
    for kind in int, str:  # an item is picked before it is converted
        if (sent := transform(plan, partial(_sent, kind, estimator))) != plan:
            plan = merge_projections(sent, estimator)
    return plan


def _sent(kind: type, estimator: Estimator, node: op.Node) -> op.Node:
    if not isinstance(node, op.Project | op.Filter | op.Aggregate) or node.hints:
        return node
    chain: list[op.Project | op.Filter] = []
    source = node.input
    while isinstance(source, op.Project | op.Filter) and not source.hints and len(chain) < _LONGEST_CHAIN:
        chain.append(source)
        source = source.input
    if not isinstance(source, op.Source) or source.wanted is not None or source.hints:
        return node
    errands: dict[e.Call, tuple[int, Errand]] = {}
    for call in e.walk(*node.expressions()):
        if isinstance(call, e.Call) and (errand := call.function.errand) is not None:
            index = _origin(call.arguments[0], chain) if isinstance(errand, kind) else None
            if index is not None and source.reader.takes(index, errand):
                errands[call] = index, errand
    if not errands:
        return node
    filtered = kind is str and any(isinstance(each, op.Filter) for each in chain)
    if filtered and estimator(node.input).rows < _LEAST_SHARE * estimator(source).rows:
        return node
    places = {errand: place for place, errand in enumerate(dict.fromkeys(errands.values()))}
    below = _carrying(source, list(places), chain)
    row = e.field(below.row, 0)
    changes: dict[e.Expr, e.Expr] = {
        call: _spared(call, e.field(below.row, 1, places[errands[call]])) for call in errands
    }
    changed = node.changed(lambda expr: e.substitute(expr, {**changes, node.input.row: row}))
    moved = replace(node, input=below, **changed)
    return op.Project(moved, row) if isinstance(node, op.Filter) else moved


def _origin(value: e.Expr, chain: Sequence[op.Project | op.Filter]) -> int | None:
    """The item of the source's row that a value is."""
    for node in chain:
        if (path := e.path_of(value)) is None:
            return None
        if isinstance(node, op.Project):
            value = e.field(node.value, *path)
    path = e.path_of(value)
    return path[0] if path and len(path) == 1 else None


def _carrying(
    source: op.Source, errands: Sequence[tuple[int, Errand]], chain: Sequence[op.Project | op.Filter]
) -> op.Node:
    """The chain with rows `(row, what the errands gave)`."""
    plan: op.Node = replace(source, reader=source.reader.with_errands(errands))
    assert isinstance(plan.shape, Struct)
    items = [e.field(plan.row, index) for index in range(len(plan.shape.items))]
    plan = op.Project(plan, e.make(e.make(*items[: -len(errands)]), e.make(*items[-len(errands) :])))
    for node in reversed(chain):
        value = e.compose(node.expressions()[0], e.field(plan.row, 0))
        if isinstance(node, op.Filter):
            plan = replace(node, input=plan, predicate=value)
        else:
            plan = replace(node, input=plan, value=e.make(value, e.field(plan.row, 1)))
    return plan


def _spared(call: e.Call, given: e.Expr) -> e.Expr:
    if isinstance(call.function.errand, int):
        return given
    value, rest = e.field(given, 0), e.field(given, 1)
    return e.If(e.IsNull(rest), value, e.substitute(call, {call.arguments[0]: rest}))
