"""The candidates for operators that bring rows together: by key, in pairs or in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from stratoflow.functions.keys import always_comparable
from stratoflow.optimizer import costs
from stratoflow.optimizer.candidates import Builder, Candidate, as_item, carried, order_of, parts_of
from stratoflow.optimizer.combining import merged
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op
from stratoflow.plan.datasets import Layout
from stratoflow.plan.physical import Ship
from stratoflow.plan.shapes import UNKNOWN

_COMBINER_GAIN = 0.7  # a combiner must leave less than this share of the rows
_SHORTAGES_BEFORE_MERGE = 2  # if more buckets did not help, one key is too large for a hash table


def _by_key(layout: Layout, key: e.Expr, node: op.Node) -> Layout:
    """The layout of a node whose rows start with the key."""
    output = carried(Layout(layout.partitions, layout.hashed), e.make(key, e.Var("rest", UNKNOWN)))

    def find(part: e.Expr) -> e.Expr | None:
        found = e.compose(part, node.row)
        return found if e.field(node.row, 0).shape == key.shape else None

    return output.through(find)


def aggregate(b: Builder, node: op.Aggregate, sources: Sequence[Candidate]) -> Iterator[Candidate]:
    groups, [parts] = b.estimate(node), parts_of(node)
    least = costs.buckets(groups, b.settings) if parts else 1
    for source in sources:
        layout = source.layout
        if layout.gathers(parts) and layout.partitions >= least and b.settings.optimize:
            yield b.build(node, [source], _by_key(layout, node.key, node))
            continue
        left = groups.rows * layout.partitions
        combines = left < _COMBINER_GAIN * b.estimate(source.node).rows or not parts
        combines &= b.settings.optimize and costs.table_fits(groups, layout.partitions, b.settings)
        for count in b.partition_counts(node, least, [source]) if parts else [1]:
            if combines:
                yield _combined(b, node, source, count)
            else:
                shipped = b.hashed(source, parts, count)
                yield b.build(node, [shipped], _by_key(shipped.layout, node.key, node))


def _combined(b: Builder, node: op.Aggregate, source: Candidate, count: int) -> Candidate:
    partials = b.build(replace(node, partial=True), [source], Layout(source.layout.partitions), like=node)
    final, restore = merged(node, partials.node)
    shipped = b.hashed(partials, parts_of(final)[0], count)
    totals = b.build(final, [shipped], _by_key(shipped.layout, final.key, final), like=node)
    return b.build(op.Project(final, restore), [totals], carried(totals.layout, restore), like=node)


def group(b: Builder, node: op.Group, inputs: Sequence[Sequence[Candidate]]) -> Iterator[Candidate]:
    parts, data = parts_of(node), b.estimate(node)
    sorting = sum(costs.sorting(b.estimate(side)) for side in node.sides)

    def built(sides: Sequence[Candidate], presorted: bool = False) -> Candidate:
        layout = sides[0].layout
        if layout.partitions > 1 or presorted:  # or else all the input is read before any group is given
            sides = [b.stored(side) if side.speculative else side for side in sides]
        plan, cost = replace(node, presorted=presorted), 0 if presorted else sorting
        return replace(
            b.build(plan, sides, _by_key(layout, node.keys[0], node), cost, node), speculative=False
        )

    if len(inputs) == 1 and b.settings.optimize:
        for source in inputs[0]:
            if source.layout.gathers(parts[0]):
                yield built([source], presorted=not node.order and is_sorted_on(source.layout, parts[0]))
    firsts = [options[0] for options in inputs]
    for count in b.partition_counts(node, 1, firsts) if parts[0] and data.rows else [1]:
        shipped = [
            [b.hashed(each, own, count) for each in all_] for all_, own in zip(inputs, parts, strict=True)
        ]
        yield built([min(options, key=lambda each: each.cost) for options in shipped])


def is_sorted_on(layout: Layout, parts: Sequence[e.Expr]) -> bool:
    return bool(parts) and {key.value for key in layout.order[: len(parts)]} == set(parts)


def join(
    b: Builder, node: op.Join, lefts: Sequence[Candidate], rights: Sequence[Candidate]
) -> Iterator[Candidate]:
    strategy, settings = node.strategy, b.settings
    if settings.shortages >= _SHORTAGES_BEFORE_MERGE:
        strategy = op.JoinStrategy.MERGE
    elif strategy is op.JoinStrategy.BROADCAST and (node.how.pads_left or settings.shortages):
        strategy = op.JoinStrategy.REPARTITION
    if strategy is None and not settings.optimize:
        strategy = op.JoinStrategy.REPARTITION
    data = [b.estimate(node.left), b.estimate(node.right)]
    free = settings.optimize and not node.how.only_left
    for build in (1, 0) if free and strategy in (None, op.JoinStrategy.REPARTITION) else (1,):
        probe = 1 - build
        if (
            strategy in (None, op.JoinStrategy.BROADCAST)
            and not (node.how.pads_right, node.how.pads_left)[build]
        ):
            plan = replace(node, strategy=op.JoinStrategy.BROADCAST, build_left=not build)
            for streamed in (lefts, rights)[probe]:
                count = streamed.layout.partitions
                if strategy or (count > 1 and costs.table_fits(data[build], count, settings)):
                    cost = costs.hash_join(data[build], data[probe], count)
                    yield _broadcast(b, plan, streamed, (lefts, rights)[build][0], cost, node)
        if strategy is not op.JoinStrategy.BROADCAST:
            plan = replace(node, strategy=strategy or op.JoinStrategy.REPARTITION, build_left=not build)
            yield from _partitioned(b, plan, lefts, rights, node)


def _partitioned(
    b: Builder, plan: op.Join, lefts: Sequence[Candidate], rights: Sequence[Candidate], node: op.Join
) -> Iterator[Candidate]:
    build, probe = map(b.estimate, node.inputs if plan.build_left else node.inputs[::-1])
    if plan.strategy is op.JoinStrategy.MERGE:
        least, cost = 1, costs.sorting(build) + costs.sorting(probe)
    else:
        least, cost = costs.buckets(build, b.settings), costs.hash_join(build, probe, 1)
    parts = parts_of(node)
    for count in b.partition_counts(node, least, [*lefts, *rights]) if parts[0] else [1]:
        sides = [
            min((b.hashed(each, own, count) for each in options), key=lambda each: each.cost)
            for options, own in zip((lefts, rights), parts, strict=True)
        ]
        # A padded side's key is None in rows of any partition.
        kept = [side for side, pads in enumerate((node.how.pads_left, node.how.pads_right)) if not pads]
        layout = (
            as_item(Layout(count, sides[kept[0]].layout.hashed), node, kept[0]) if kept else Layout(count)
        )
        yield b.build(plan, sides, layout, cost, like=node)


def _broadcast(
    b: Builder, plan: op.Join | op.Cross, streamed: Candidate, held: Candidate, cost: float, node: op.Node
) -> Candidate:
    count = streamed.layout.partitions
    if count > 1 or held.layout.partitions > 1:
        held = b.ship(held, Ship.BROADCAST, count)
    layout = as_item(Layout(count, streamed.layout.hashed), node, int(plan.build_left))
    return b.build(plan, [held, streamed] if plan.build_left else [streamed, held], layout, cost, like=node)


def cross(
    b: Builder, node: op.Cross, lefts: Sequence[Candidate], rights: Sequence[Candidate]
) -> Iterator[Candidate]:
    build_left = b.settings.optimize and b.estimate(node.left).bytes < b.estimate(node.right).bytes
    streams, helds = (rights, lefts) if build_left else (lefts, rights)
    for streamed, held in product(streams, helds):
        yield _broadcast(b, replace(node, build_left=build_left), streamed, held, 0, node)


def attach(b: Builder, node: op.Attach, lefts: Sequence[Candidate], right: Candidate) -> Iterator[Candidate]:
    for left in lefts:
        held = b.ship(right, Ship.BROADCAST, left.layout.partitions)
        yield b.build(node, [left, held], as_item(left.layout, node, 0))


def window(b: Builder, node: op.Window, sources: Sequence[Candidate]) -> Iterator[Candidate]:
    [parts], sorting = parts_of(node), costs.sorting(b.estimate(node.input))
    order = (*map(op.SortKey, parts), *order_of(node))
    for source in sources:
        if not (source.layout.gathers(parts) and b.settings.optimize):
            if node.limit is not None and b.settings.optimize:  # a combiner
                spread = Layout(source.layout.partitions)
                firsts = b.build(node, [source], spread)
                source = b.build(op.Project(firsts.node, e.field(firsts.node.row, 0)), [firsts], spread)
            source = b.hashed(source, parts, (b.settings.partitions or 1) if parts else 1)
        count = source.layout.partitions
        layout = Layout(count, source.layout.hashed, order if count == 1 else ())
        yield replace(b.build(node, [source], as_item(layout, node, 0), sorting), speculative=False)


def sort(b: Builder, node: op.Sort, sources: Sequence[Candidate]) -> Iterator[Candidate]:
    """A task sorts any amount within its memory, so the count of partitions is a matter of speed alone."""
    order, data = order_of(node), b.estimate(node.input)
    # Keys that Python may refuse to compare are checked, pair by pair, by a single task.
    checked = node.strict and not all(always_comparable(key.value.shape) for key in node.keys)
    for source in sources:
        if order and source.layout.order[: len(order)] == order and not checked and b.settings.optimize:
            yield source
            continue
        count = 1 if checked or not order or node.limit is not None else b.settings.partitions or 1
        if count > 1:
            sampled = b.ship(source, Ship.FORWARD, source.layout.partitions, order)
            source = b.ship(sampled, Ship.RANGE, count, order)
        elif source.layout.partitions > 1:
            if node.limit is not None:
                source = b.build(node, [source], Layout(source.layout.partitions))
            source = b.ship(source, Ship.REBALANCE, 1)
        built = b.build(node, [source], Layout(count, order=order), costs.sorting(data))
        yield replace(built, speculative=False)
