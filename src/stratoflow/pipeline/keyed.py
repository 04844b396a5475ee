"""The plans of the operations on pairs."""

import enum
from collections.abc import Sequence
from typing import TypeVar

from stratoflow.errors import PlanError
from stratoflow.pipeline import plumbing
from stratoflow.pipeline.results import applied
from stratoflow.plan import operators as op
from stratoflow.plan.expressions import If, IsNull, field, make
from stratoflow.plan.steps import Step

E = TypeVar("E", bound=enum.Enum)


def pairs(node: op.Node, where: Step) -> op.Node:
    return op.Apply(node, op.Mode.PAIR, None, steps=(where,))


def group(node: op.Node, where: Step, sort_by: object) -> op.Node:
    source = pairs(node, where)
    if sort_by is None:
        return op.Group((source,), (field(source.row, 0),), (field(source.row, 1),), steps=(where,))
    source = applied(source, where, op.Mode.KEY_BY_VALUE, sort_by)
    key, rank, value = (field(source.row, index) for index in range(3))
    return op.Group((source,), (key,), (value,), (op.SortKey(rank),), steps=(where,))


def cogroup(nodes: Sequence[op.Node], where: Step) -> op.Node:
    sides = tuple(pairs(node, where) for node in nodes)
    keys, values = (tuple(field(side.row, index) for side in sides) for index in (0, 1))
    return applied(
        op.Group(sides, keys, values, steps=(where,)), where, op.Mode.MAP, plumbing.groups_together
    )


def join(left: op.Node, right: op.Node, where: Step, how: str, strategy: str | None) -> op.Node:
    kind = _choice(where, "how", op.How, how)
    chosen = None if strategy is None else _choice(where, "strategy", op.JoinStrategy, strategy)
    if chosen is op.JoinStrategy.BROADCAST and kind.pads_left:
        raise PlanError(
            f'{where} cannot broadcast its right side with how="{how}"; swap the sides, or omit strategy'
        )
    left, right = pairs(left, where), pairs(right, where)
    joined = op.Join(
        left, right, field(left.row, 0), field(right.row, 0), kind, strategy=chosen, steps=(where,)
    )
    lefts, rights = field(joined.row, 0), field(joined.row, 1)
    if kind.only_left:
        return op.Project(joined, lefts)
    key = field(rights if kind is op.How.RIGHT else lefts, 0)
    if kind is op.How.OUTER:
        key = If(IsNull(lefts), field(rights, 0), key)
    return op.Project(joined, make(key, make(field(lefts, 1), field(rights, 1))))


def _choice(where: Step, name: str, choices: type[E], value: str) -> E:
    try:
        return choices(value)
    except ValueError:
        allowed = ", ".join(repr(choice.value) for choice in choices)
        raise PlanError(f"{where}: {name} must be one of {allowed}, not {value!r}") from None
