"""Runs an iteration, superstep by superstep."""

from __future__ import annotations

import copy
import time
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from stratoflow.accumulators import Tally
from stratoflow.driver.job import Job
from stratoflow.driver.solution_set import SolutionSet
from stratoflow.driver.supersteps import Loop
from stratoflow.lifecycle import Superstep
from stratoflow.optimizer.chart import Measures
from stratoflow.optimizer.planner import JobGraph
from stratoflow.optimizer.stages import Stage
from stratoflow.plan.datasets import Dataset
from stratoflow.plan.iterations import BulkIteration, Iteration, Outcome
from stratoflow.plan.operators import Node
from stratoflow.plan.physical import Input, Spool


def run_iteration(job: Job, stage: Stage, outputs: Mapping[Stage, Dataset], graph: JobGraph) -> Dataset:
    """The stage is an iteration on stored inputs, and ends in a spool."""
    node, spool, began = stage.root, stage.output, time.monotonic()
    assert isinstance(node, Iteration) and isinstance(spool, Spool)
    sources = [stage.edges[each].source for each in node.inputs if isinstance(each, Input)]
    run = _Run(job, node, [outputs[each] if isinstance(each, Stage) else each for each in sources])
    result = run.bulk() if isinstance(node, BulkIteration) else run.delta()
    job._knowledge.stored[spool.name], job._settled[spool.name] = result, run.total
    job._chart.finish(
        stage, graph, Measures(time.monotonic() - began, 0, {node: (result.rows, result.bytes)})
    )
    return result


class _Run:
    def __init__(self, job: Job, node: Iteration, inputs: Sequence[Dataset]) -> None:
        self.total = Tally()
        self._node = node
        self._stored: dict[Node, Dataset] = dict(zip(node.placeholders, inputs, strict=True))
        self._loop = Loop(job, node.invariants, node.max_steps)
        self._loop.superstep = Superstep(1, {})

    def bulk(self) -> Dataset:
        partial = self._node.placeholders[0]
        while True:
            previous = self._stored[partial]
            solution, *criterion = self._loop.compute(self._node.results, self._stored)
            self._stored[partial] = solution
            if not self._goes_on(previous, solution, all(each.rows for each in criterion)):
                return solution

    def delta(self) -> Dataset:
        solution, workset = self._node.placeholders[:2]
        current = SolutionSet(self._loop, self._stored[solution], self._node.steps)
        while (previous := self._stored[workset]).rows:
            self._stored[solution] = current.whole()
            delta, self._stored[workset] = self._loop.compute(self._node.results, self._stored)
            current.update(delta)
            if not self._goes_on(previous, self._stored[workset], bool(self._stored[workset].rows)):
                break
        return current.whole()

    def _goes_on(self, previous: Dataset, following: Dataset, unfinished: bool) -> bool:
        """End a superstep."""
        loop, until = self._loop, self._node.until
        assert loop.superstep is not None
        number, tally, loop.tally = loop.superstep.number, loop.tally, Tally()
        aggregates = {name: copy.deepcopy(each.value) for name, each in tally.accumulators.items()}
        self.total.absorb(tally)
        loop.superstep = Superstep(number + 1, aggregates)
        if not unfinished or number == self._node.max_steps:
            return False
        return until is None or not until(Outcome(number, MappingProxyType(aggregates), previous, following))
