"""A last, read-only look at a physical plan: a fault in the optimizer must not become a wrong answer."""

from collections.abc import Mapping, Sequence

from stratoflow.errors import StratoflowError
from stratoflow.optimizer.candidates import parts_of
from stratoflow.optimizer.keyed_strategies import is_sorted_on
from stratoflow.plan import operators as op
from stratoflow.plan.datasets import Layout
from stratoflow.plan.graph import walk
from stratoflow.plan.physical import Exchange, Ship


def check_requirements(roots: Sequence[op.Node], layouts: Mapping[op.Node, Layout]) -> None:
    for node in walk(roots):
        if (problem := _problem(node, [layouts[each] for each in node.inputs])) is not None:
            where = ", ".join(map(str, node.steps)) or type(node).__name__
            raise StratoflowError(
                f"the optimizer made a faulty plan for {where}: {problem}. Please report this; "
                "optimize=False avoids it"
            )


def _problem(node: op.Node, inputs: Sequence[Layout]) -> str | None:
    for side, source in enumerate(node.inputs):
        if any(expr.variables - {source.row} for expr in node.expressions(side)):
            return "an expression reads something other than its input's row"
    match node:
        case op.Join(strategy=op.JoinStrategy.BROADCAST) | op.Cross():
            held = node.left if node.build_left else node.right
            everywhere = isinstance(held, Exchange) and held.ship is Ship.BROADCAST
            if not everywhere and any(layout.partitions > 1 for layout in inputs):
                return "the held side is not broadcast"
        case op.Aggregate(partial=False) | op.Group(sides=(_,)) | op.Window(limit=None):
            if not inputs[0].gathers(parts_of(node)[0]):
                return "equal keys may lie in different partitions"
            if (
                isinstance(node, op.Group)
                and node.presorted
                and not is_sorted_on(inputs[0], parts_of(node)[0])
            ):
                return "its input is not sorted"
        case op.Join() | op.Group():
            if len({layout.partitions for layout in inputs}) > 1:
                return "its inputs have different numbers of partitions"
            if inputs[0].partitions > 1 and [layout.hashed for layout in inputs] != parts_of(node):
                return "its inputs are not partitioned alike"
        case op.Sort(limit=None) if inputs[0].partitions > 1:
            if not isinstance(node.input, Exchange) or node.input.ship is not Ship.RANGE:
                return "its input is not partitioned by range"
    return None
