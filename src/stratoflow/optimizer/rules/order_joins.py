"""Reorders a run of inner joins so that the intermediate results are small.

    join(join(lineitem, orders), a few customers)   ->   join(lineitem, join(orders, a few customers))

Greedy: of all the pairs that a key connects, join the one with the fewest estimated rows next.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from stratoflow.immutable import immutable
from stratoflow.optimizer.estimates import Estimator
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op
from stratoflow.plan.graph import rebuilt, walk

_MOST_INPUTS = 32
_DEEPEST = 200
_WORTHWHILE = 0.8  # of the cost of the order as written; estimates are too rough to act on less


def order_joins(roots: Sequence[op.Node], estimator: Estimator) -> list[op.Node]:
    nodes = list(walk(roots))
    tops: set[op.Node] = set()
    inside: set[op.Node] = set()
    for node in reversed(nodes):
        if _movable(node) and node not in inside:
            tops.add(node)
        if node in tops or (node in inside and (_movable(node) or isinstance(node, op.Project | op.Filter))):
            inside.update(node.inputs)
    done: dict[op.Node, op.Node] = {}
    for node in nodes:
        plan = rebuilt(node, [done[each] for each in node.inputs])
        done[node] = _reordered(plan, estimator) if node in tops and isinstance(plan, op.Join) else plan
    return [done[root] for root in roots]


def _movable(node: op.Node) -> bool:
    return isinstance(node, op.Join) and node.how is op.How.INNER and not (node.strategy or node.hints)


@dataclass
class _Cluster:
    """Joins, with the filters and projections between them, in terms of a variable for each input."""

    nulls_match: bool
    inputs: dict[e.Var, op.Node] = field(default_factory=dict)
    equalities: list[tuple[e.Expr, e.Expr, op.Join]] = field(default_factory=list)
    filters: list[tuple[e.Expr, op.Filter]] = field(default_factory=list)
    joins: list[frozenset[e.Var]] = field(default_factory=list)

    def absorb(self, node: op.Node, depth: int = 0) -> tuple[e.Expr, frozenset[e.Var]]:
        """The node's row, and the inputs beneath it."""
        chain, bottom = [], node
        while isinstance(bottom, op.Project | op.Filter) and not (
            bottom.expressions()[0].volatile or bottom.hints.pins
        ):
            chain.append(bottom)
            bottom = bottom.input
        joins = isinstance(bottom, op.Join) and _movable(bottom) and bottom.nulls_match == self.nulls_match
        if not joins or not isinstance(bottom, op.Join) or depth > _DEEPEST:
            variable = e.Var(f"input {len(self.inputs)}", node.shape)
            self.inputs[variable] = node
            return variable, frozenset([variable])
        (left, lefts), (right, rights) = (self.absorb(side, depth + 1) for side in bottom.inputs)
        self._equate(e.compose(bottom.left_key, left), e.compose(bottom.right_key, right), bottom)
        self.joins.append(lefts | rights)
        row: e.Expr = e.make(left, right)
        for link in reversed(chain):
            if isinstance(link, op.Filter):
                self.filters.append((e.compose(link.predicate, row), link))
            else:
                row = e.compose(link.value, row)
        return row, lefts | rights

    def _equate(self, left: e.Expr, right: e.Expr, join: op.Join) -> None:
        match left, right:
            case e.Make(names=None), e.Make(names=None) if 0 < len(left.items) == len(right.items):
                for pair in zip(left.items, right.items, strict=True):
                    self._equate(*pair, join)
            case _:
                self.equalities.append((left, right, join))


@immutable
class _Part:
    node: op.Node
    rows: dict[e.Expr, e.Expr]  # where each input's row is in the node's


def _reordered(top: op.Join, estimator: Estimator) -> op.Node:
    cluster = _Cluster(top.nulls_match)
    row, _ = cluster.absorb(top)
    keys = [key for left, right, _ in cluster.equalities for key in (left, right)]
    # A key that can fail might meet rows that an earlier join would have dropped.
    if not 2 < len(cluster.inputs) <= _MOST_INPUTS or any(k.anchored or len(k.variables) != 1 for k in keys):
        return top

    def distinct(key: e.Expr) -> float:
        [variable] = key.variables
        node = cluster.inputs[variable]
        return estimator.domain(node, e.substitute(key, {variable: node.row}))

    # The equalities of one join between two inputs are rarely independent, so the tightest stands for all.
    edges: dict[frozenset[e.Var], float] = {}
    for left, right, _ in cluster.equalities:
        ends = left.variables | right.variables
        edges[ends] = max(edges.get(ends, 1), distinct(left), distinct(right))

    def size(inputs: frozenset[e.Var]) -> float:
        rows = 1.0
        for variable in inputs:
            rows *= estimator(cluster.inputs[variable]).rows
        for ends, values in edges.items():
            rows /= values if ends <= inputs else 1
        return rows

    parts = {frozenset([var]): _Part(node, {var: node.row}) for var, node in cluster.inputs.items()}
    waiting, cost = list(cluster.filters), 0.0
    while len(parts) > 1:
        connected = [(a, b) for a, b in combinations(parts, 2) if any(x & a and x & b for x in edges)]
        a, b = min(connected, key=lambda pair: size(pair[0] | pair[1]))
        part = _joined(parts.pop(a), parts.pop(b), cluster)
        # Filters go back in their order, and one that can fail only above all that was beneath it.
        while waiting and waiting[0][0].variables <= a | b and not (waiting[0][0].anchored and parts):
            predicate, original = waiting.pop(0)
            node = replace(original, input=part.node, predicate=e.substitute(predicate, part.rows))
            part = _Part(node, part.rows)
        parts[a | b] = part
        cost += size(a | b) if len(parts) > 1 else 0
    if cost >= _WORTHWHILE * sum(map(size, cluster.joins[:-1])):
        return top
    [whole] = parts.values()
    return op.Project(whole.node, e.substitute(row, whole.rows))


def _joined(left: _Part, right: _Part, cluster: _Cluster) -> _Part:
    lefts, rights, steps = [], [], {}
    for one, other, original in cluster.equalities:
        for a, b in (one, other), (other, one):
            if a.variables <= left.rows.keys() and b.variables <= right.rows.keys():
                lefts.append(e.substitute(a, left.rows))
                rights.append(e.substitute(b, right.rows))
                steps.update(dict.fromkeys(original.steps))
    keys = (lefts[0], rights[0]) if len(lefts) == 1 else (e.make(*lefts), e.make(*rights))
    join = op.Join(left.node, right.node, *keys, nulls_match=cluster.nulls_match, steps=tuple(steps))
    rows = {
        variable: e.compose(place, e.field(join.row, side))
        for side, part in enumerate((left, right))
        for variable, place in part.rows.items()
    }
    return _Part(join, rows)
