"""Chooses partitions, ship strategies and local strategies by cost, from the sources up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stratoflow.optimizer import costs, iterations, keyed_strategies
from stratoflow.optimizer.candidates import Builder, Candidate, as_item, carried, cheapest
from stratoflow.optimizer.estimates import Estimator
from stratoflow.optimizer.settings import Settings
from stratoflow.optimizer.stages import runs_python
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op
from stratoflow.plan.datasets import Layout
from stratoflow.plan.graph import walk
from stratoflow.plan.iterations import Iteration, KeyedUnion
from stratoflow.plan.physical import Combine, Exchange, Ship, Spool, Stored
from stratoflow.plan.shapes import UNKNOWN


def choose_strategies(
    roots: Sequence[op.Node], settings: Settings, estimator: Estimator
) -> tuple[list[op.Node], dict[op.Node, Layout]]:
    nodes = list(walk(roots))
    builder = Builder(settings, estimator, spreads=any(map(runs_python, nodes)))
    limited = _read_in_part(nodes)
    options: dict[op.Node, list[Candidate]] = {}
    for node in nodes:
        inputs = [options[each] for each in node.inputs]
        options[node] = cheapest(_candidates(builder, node, inputs, node in limited))
    return [options[root][0].node for root in roots], builder.layouts


def _read_in_part(nodes: Sequence[op.Node]) -> set[op.Node]:
    """The nodes that a limit can stop early."""
    found: set[op.Node] = set()
    for node in reversed(nodes):
        streams = isinstance(node, op.Apply | op.Project | op.Filter | op.Unnest | op.Union)
        if isinstance(node, op.Limit) or (node in found and streams):
            found.update(node.inputs[:1] if isinstance(node, op.Apply) else node.inputs)
    return found


def _candidates(
    b: Builder, node: op.Node, inputs: list[list[Candidate]], limited: bool
) -> Iterator[Candidate]:
    match node:
        case op.Source():
            yield from _source(b, node)
        case Stored():
            yield from _stored(b, node)
        case Spool():
            # One plan serves all its consumers, and is paid for once.
            best = inputs[0][0]
            yield replace(b.build(node, [best], best.layout), cost=0, speculative=False)
        case op.Aggregate():
            yield from keyed_strategies.aggregate(b, node, inputs[0])
        case op.Group():
            yield from keyed_strategies.group(b, node, inputs)
        case op.Join():
            yield from keyed_strategies.join(b, node, *inputs)
        case op.Cross():
            yield from keyed_strategies.cross(b, node, *inputs)
        case op.Attach():
            yield from keyed_strategies.attach(b, node, inputs[0], inputs[1][0])
        case op.Window():
            yield from keyed_strategies.window(b, node, inputs[0])
        case op.Sort():
            yield from keyed_strategies.sort(b, node, inputs[0])
        case Iteration():
            yield iterations.iteration(b, node, inputs)
        case Exchange():  # asked for by an iteration's driver
            yield b.ship(inputs[0][0], node.ship, node.partitions, node.keys)
        case KeyedUnion() if aligned := list(iterations.keyed_union(b, node, inputs)):
            yield from aligned
        case op.Union():
            yield from _union(b, node, inputs)
        case _:
            for source in inputs[0]:
                yield from _record_at_a_time(b, node, source, limited, [side[0] for side in inputs[1:]])


def _source(b: Builder, node: op.Source) -> Iterator[Candidate]:
    data = b.estimate(node)
    counts = [node.partitions] if node.partitions else b.partition_counts(node, 1, [])
    for count in counts:
        cost = costs.tasks(count) + (costs.python(data, count, b.settings) if runs_python(node) else 0)
        layout = Layout(count, fixed=node.partitions is not None)
        yield b.build(replace(node, partitions=count), [], layout, cost, like=node)


def _stored(b: Builder, node: Stored) -> Iterator[Candidate]:
    def find(key: e.Expr) -> e.Expr | None:
        found = e.compose(key, node.row)
        return found if found.shape == key.shape else None

    layout = node.dataset.layout.through(find)
    as_stored = b.build(node, [], layout, costs.tasks(layout.partitions))
    yield as_stored
    if not layout.fixed:
        for count in b.partition_counts(node, 1, []):
            # Stored rows can be cut anywhere for nothing.
            yield replace(b.ship(as_stored, Ship.REBALANCE, count), cost=costs.tasks(count) + 1e-6)


def _union(b: Builder, node: op.Union, inputs: list[list[Candidate]]) -> Iterator[Candidate]:
    for pick in min, max:
        sides = [pick(options, key=lambda each: each.layout.partitions) for options in inputs]
        counts = tuple(side.layout.partitions for side in sides)
        if max(counts) == 1:
            yield b.build(node, sides, Layout(1))
        if max(counts) > 1 or b.spreads:
            yield b.build(replace(node, spread=counts), sides, Layout(sum(counts)), 1e-6, like=node)


def _record_at_a_time(
    b: Builder, node: op.Node, source: Candidate, limited: bool, sides: Sequence[Candidate]
) -> Iterator[Candidate]:
    layout = source.layout
    match node:
        case op.Limit():
            limit = b.build(node, [source], layout)
            gathered = b.ship(limit, Ship.REBALANCE, 1)
            yield limit if layout.partitions == 1 else b.build(node, [gathered], gathered.layout)
        case op.Shard():
            shards = b.ship(source, Ship.REBALANCE, node.partitions)
            b.layouts[shards.node] = replace(shards.layout, fixed=True)
            yield replace(shards, layout=b.layouts[shards.node])
        case op.Number():
            # A partition's first number is the count of the rows before it, known once they are stored.
            if layout.partitions > 1 and not isinstance(source.node, Exchange | Spool | Stored):
                source = b.stored(source)
            yield b.build(node, [source], as_item(layout, node, 0))
        case _ if not runs_python(node):
            yield b.build(node, [source], _layout_after(node, layout))
        case _:
            for spread in _spread_for_python(b, node, source, limited):
                cost = costs.python(b.estimate(source.node), spread.layout.partitions, b.settings)
                held = [b.ship(side, Ship.BROADCAST, spread.layout.partitions) for side in sides]
                built = b.build(node, [spread, *held], _layout_after(node, spread.layout), cost)
                yield replace(built, speculative=False) if isinstance(node, op.Apply) else built


def _spread_for_python(b: Builder, node: op.Node, source: Candidate, limited: bool) -> Iterator[Candidate]:
    if limited or isinstance(source.node, op.Group | op.Apply):
        yield source
        return
    # A function with unknown effects must not be called again because a lifted one before it missed.
    yield b.stored(source) if source.speculative and isinstance(node, op.Apply) else source
    count = costs.python_partitions(b.estimate(source.node), b.settings)
    if count > source.layout.partitions and not source.layout.fixed and not b.settings.partitions:
        yield b.ship(source, Ship.REBALANCE, count)


def _layout_after(node: op.Node, layout: Layout) -> Layout:
    match node:
        case op.Project():
            return carried(layout, node.value)
        case op.Unnest():
            return as_item(layout, node, 0)
        case op.Apply(keeps_key=True):
            return carried(layout, e.make(e.field(node.input.row, 0), e.Var("value", UNKNOWN)))
        case op.Apply():
            return Layout(layout.partitions, fixed=layout.fixed)
        case Combine():
            return Layout(layout.partitions)
    return layout
