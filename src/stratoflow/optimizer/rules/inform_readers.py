"""Tells a reader of the comparisons that are applied to its rows, so that it can skip data.

filter(row.year > 2020) of source   ->   the same, with the source's conditions set
"""

from collections.abc import Sequence
from dataclasses import replace

from stratoflow.optimizer.estimates import Estimator
from stratoflow.optimizer.rules.push_filters import conjuncts
from stratoflow.plan import expressions as e
from stratoflow.plan.endpoints import Comparison, Condition
from stratoflow.plan.graph import transform
from stratoflow.plan.operators import Filter, Node, Source

_MIRRORED: dict[Comparison, Comparison] = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_LONGEST_CHAIN = 16


def inform_readers(roots: Sequence[Node], estimator: Estimator) -> list[Node]:
    return transform(roots, _inform)


def _inform(node: Node) -> Node:
    filters: list[Filter] = []
    source = node
    while isinstance(source, Filter) and len(filters) < _LONGEST_CHAIN:
        filters.append(source)
        source = source.input
    if not filters or not isinstance(source, Source):
        return node
    if not (found := [c for part in conjuncts(filters[0].predicate) if (c := _condition(part))]):
        return node
    plan: Node = replace(source, conditions=(*source.conditions, *found))
    for each in reversed(filters):
        plan = replace(each, input=plan)
    return plan


def _condition(predicate: e.Expr) -> Condition | None:
    if isinstance(predicate, e.Lenient):
        predicate = predicate.predicate
    if not isinstance(predicate, e.Call) or (operator := predicate.function.compares) is None:
        return None
    column, constant = predicate.arguments
    if isinstance(column, e.Literal):
        column, constant, operator = constant, column, _MIRRORED[operator]
    path = e.path_of(column.of if isinstance(column, e.Convert) else column)
    if path is None or not isinstance(constant, e.Literal) or constant.value is None:
        return None
    return Condition(path, operator, constant.value)
