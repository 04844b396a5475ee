"""Adds up what a stage's tasks saw."""

from collections.abc import Sequence

from stratoflow.optimizer.chart import Measures
from stratoflow.optimizer.stages import Stage
from stratoflow.plan.graph import walk
from stratoflow.plan.operators import Node
from stratoflow.runtime.task import TaskResult


def measured(stage: Stage, results: Sequence[TaskResult], seconds: float) -> Measures:
    nodes = list(walk([stage.root]))
    flow: dict[Node, tuple[int, int | None]] = {}
    for result in results:
        for position, (rows, size) in result.flow.items():
            before, size_before = flow.get(nodes[position], (0, 0))
            flow[nodes[position]] = before + rows, None if size is None else size + (size_before or 0)
    return Measures(seconds, sum(result.spilled_bytes for result in results), flow)
