"""A candidate is one way to compute a node: a physical plan, how its rows lie, and what it costs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from stratoflow.functions.keys import key_parts
from stratoflow.optimizer import costs
from stratoflow.optimizer.estimates import Estimator
from stratoflow.optimizer.settings import Settings
from stratoflow.plan import expressions as e
from stratoflow.plan.datasets import Layout
from stratoflow.plan.operators import (
    Aggregate,
    Attach,
    Group,
    Join,
    Limit,
    Node,
    Number,
    Sort,
    SortKey,
    Union,
    Window,
)
from stratoflow.plan.physical import Exchange, Ship

_MOST_CANDIDATES = 6
_NESTING = (Attach, Group, Limit, Number, Sort, Union, Window)
_DEEPEST_NESTING = 24  # each takes stack frames, and perhaps a query


@dataclass(frozen=True)
class Candidate:
    node: Node
    layout: Layout
    cost: float  # with that of its inputs
    # Its stage holds a call that may yet fail and have the stage run again.
    speculative: bool = False
    nesting: int = 0  # the operators in its stage that pull rows one from the other outside a query


def cheapest(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best for each layout, best first: a dearer layout may spare a later shuffle or sort."""
    best: dict[tuple[Layout, bool], Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.cost):
        best.setdefault((candidate.layout, candidate.speculative), candidate)
    return list(best.values())[:_MOST_CANDIDATES]


def parts_of(node: Aggregate | Group | Join | Window) -> list[tuple[e.Expr, ...]]:
    """The key parts of each input."""
    keys = [node.expressions(side)[0] for side in range(len(node.inputs))]
    return key_parts(keys, node.steps[0] if node.steps else None)


def order_of(node: Sort | Group | Window) -> tuple[SortKey, ...]:
    """The sort keys as flat parts."""
    step = node.steps[0] if node.steps else None
    return tuple(
        SortKey(part, key.descending)
        for key in (node.keys if isinstance(node, Sort) else node.order)
        for part in key_parts([key.value], step, for_sorting=True)[0]
    )


def carried(layout: Layout, value: e.Expr) -> Layout:
    """The layout of rows after they are projected to `value`."""
    if not layout.hashed and not layout.order:
        return layout
    output = e.Var("output", value.shape)
    places: dict[e.Expr, e.Expr] = {}
    pending: list[tuple[e.Expr, e.Expr]] = [(value, output)]
    for part, place in pending:
        places.setdefault(part, place)
        if isinstance(part, e.Make):
            pending += [(item, e.field(place, index)) for index, item in enumerate(part.items)]

    def find(key: e.Expr) -> e.Expr | None:
        moved = e.substitute(key, places)
        if moved.variables != {output} or moved.shape != key.shape:
            return None
        return e.substitute(moved, {output: e.row(value.shape)})

    return layout.through(find)


def as_item(layout: Layout, node: Node, index: int) -> Layout:
    """The layout of rows that have become one item of the node's."""
    return layout.through(lambda key: e.compose(key, e.field(node.row, index)))


@dataclass
class Builder:
    """Makes candidates, and remembers the layout of every node in them."""

    settings: Settings
    estimate: Estimator
    spreads: bool  # whether the plan has Python in it, so that partitions may pay
    layouts: dict[Node, Layout] = field(default_factory=dict)

    def build(
        self,
        node: Node,
        inputs: Sequence[Candidate],
        layout: Layout,
        cost: float = 0,
        like: Node | None = None,
    ) -> Candidate:
        """`node` on these inputs. It gives the rows of `like`, by default those it gives as it stands."""
        inputs = [self.stored(each) if each.nesting >= _DEEPEST_NESTING else each for each in inputs]
        made = node.with_inputs([each.node for each in inputs])
        self.estimate.same_as(made, like or node)
        self.layouts[made] = layout
        own = [expr for side in range(len(inputs)) for expr in node.expressions(side)]
        speculative = any(each.speculative for each in inputs) or any(expr.can_fail for expr in own)
        nesting = max((each.nesting for each in inputs), default=0) + isinstance(node, _NESTING)
        return Candidate(made, layout, cost + sum(each.cost for each in inputs), speculative, nesting)

    def ship(self, source: Candidate, ship: Ship, partitions: int, keys: Sequence[SortKey] = ()) -> Candidate:
        data = self.estimate(source.node)
        match ship:
            case Ship.FORWARD:
                layout, cost = source.layout, costs.storing(data, partitions)
            case Ship.REBALANCE:
                layout, cost = Layout(partitions, order=source.layout.order), costs.storing(data, partitions)
            case Ship.BROADCAST:
                layout, cost = Layout(partitions), costs.broadcasting(data, partitions)
            case Ship.HASH | Ship.RANGE:
                hashed = tuple(key.value for key in keys) if ship is Ship.HASH else ()
                layout, cost = Layout(partitions, hashed), costs.scattering(data, partitions)
        exchange = Exchange(source.node, ship, partitions, tuple(keys))
        self.layouts[exchange] = layout
        return Candidate(exchange, layout, source.cost + cost)

    def stored(self, source: Candidate) -> Candidate:
        return self.ship(source, Ship.FORWARD, source.layout.partitions)

    def hashed(self, source: Candidate, parts: Sequence[e.Expr], partitions: int) -> Candidate:
        """Partitioned by exactly these parts, so as to meet another input; shipped only if need be."""
        layout = source.layout
        reusable = layout.partitions == partitions and (partitions == 1 or layout.hashed == tuple(parts))
        if reusable and self.settings.optimize:
            return source
        if partitions == 1:
            return self.ship(source, Ship.REBALANCE, 1)
        return self.ship(source, Ship.HASH, partitions, [SortKey(part) for part in parts])

    def partition_counts(self, node: Node, least: int, inputs: Sequence[Candidate]) -> list[int]:
        """The counts worth trying for an operator that needs at least so many to fit in memory."""
        if self.settings.partitions:
            return [max(least, self.settings.partitions)]
        counts = {least, *(each.layout.partitions for each in inputs)}
        if self.spreads:
            counts.add(costs.python_partitions(self.estimate(node), self.settings))
        return sorted(count for count in counts if count >= least)
