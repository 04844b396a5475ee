"""Jobs inside a job: an iteration computes its supersteps with the workers and scratch of the one around it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

from stratoflow.accumulators import Tally
from stratoflow.driver import scratch
from stratoflow.driver.job import Job, Report
from stratoflow.driver.step_plans import StepPlans
from stratoflow.lifecycle import Superstep
from stratoflow.optimizer.chart import Chart
from stratoflow.optimizer.lanes import Result
from stratoflow.optimizer.planner import JobGraph
from stratoflow.optimizer.stages import Stage
from stratoflow.plan.datasets import Dataset
from stratoflow.plan.operators import Node
from stratoflow.plan.physical import Input, Ship, Spool, Stored


class Loop:
    """What lasts from one superstep to the next."""

    def __init__(self, job: Job, invariants: Collection[Node], supersteps: int) -> None:
        self.job = job
        self.plans = StepPlans(invariants, supersteps)
        self.kept: dict[Hashable, Dataset] = {}  # the invariants, as the plans have shipped them
        self.superstep: Superstep | None = None
        self.tally = Tally()  # of this superstep so far

    def compute(self, roots: Sequence[Node], stored: Mapping[Node, Dataset]) -> list[Dataset]:
        """The rows of the roots, given those of some nodes beneath them."""
        return _InnerJob(self, stored).compute(roots)


class _InnerJob(Job):
    def __init__(self, loop: Loop, stored: Mapping[Node, Dataset]) -> None:
        vars(self).update(vars(loop.job))  # all is shared but what follows
        self._loop = loop
        self._superstep = loop.superstep
        self._knowledge = replace(self._knowledge, stored={name: each for name, each in stored.items()})
        self._chart = Chart([])
        self.report, self.failures, self._caches = Report(), None, {}
        self._pruned, self._keys, self._unsettled, self._settled = set(), {}, {}, {}

    def compute(self, roots: Sequence[Node]) -> list[Dataset]:
        self._roots = list(dict.fromkeys(roots))
        self._finish_roots()
        self._loop.job._settings = self._settings
        for tally in self._settled.values():
            self._loop.tally.absorb(tally)
        return [self._knowledge.stored[Result(root)] for root in roots]

    def _plan(self, roots: Sequence[Node]) -> JobGraph:
        plan, kept = self._loop.plans.plan(roots, self._settings, self._knowledge), self._loop.kept
        for stage, name in plan.constant.items():
            if name not in kept:
                graph = plan.bound(self._knowledge.stored, kept)
                [bound] = (each for each in graph.stages if each.output is stage.output)
                outputs: dict[Stage, Dataset] = {}
                self._run_stage(bound, outputs, graph)
                kept[name] = outputs[bound]
        return plan.bound(self._knowledge.stored, kept)

    def _owner_of(self, spool: Spool) -> scratch.Scratch:
        return scratch.Scratch()  # so that its files go as soon as no superstep needs them

    def _run_stage(self, stage: Stage, outputs: dict[Stage, Dataset], job: JobGraph) -> None:
        output = stage.output
        if isinstance(output, Spool) and isinstance(output.name, Result) and isinstance(stage.root, Input):
            edge = stage.edges[stage.root]
            if edge.ship is Ship.FORWARD and isinstance(stage.originals[stage.root], Spool | Stored):
                source = outputs[edge.source] if isinstance(edge.source, Stage) else edge.source
                outputs[stage] = self._knowledge.stored[output.name] = source  # a copy would add nothing
                return
        super()._run_stage(stage, outputs, job)
