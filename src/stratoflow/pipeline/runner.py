"""What a pipeline and its collections share: the options, the pending work and the caches."""

from __future__ import annotations

import json
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from stratoflow.driver.job import Caches, describe_job, rows_of, run_job
from stratoflow.driver.options import Options
from stratoflow.driver.reports import Report
from stratoflow.errors import OutputError, PlanError, StratoflowError
from stratoflow.optimizer.explain import explain
from stratoflow.pipeline.deferred import Deferred
from stratoflow.plan.datasets import Dataset
from stratoflow.plan.description import PlanData
from stratoflow.plan.operators import Node, Sink
from stratoflow.plan.steps import Step
from stratoflow.runtime.failures import blaming

T_co = TypeVar("T_co", covariant=True)


class _Barrier(NamedTuple):
    sinks: int  # how many were pending when it was added
    deferred: weakref.WeakSet[Deferred[Any]]
    step: Step
    action: Callable[[], object]


class Phase(NamedTuple):
    """Work that runs as one job, and the barrier that waits for it."""

    sinks: Sequence[Sink]
    deferred: Sequence[Deferred[Any]]
    barrier: _Barrier | None


class Runner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.configuration: dict[str, Any] = {}
        self.caches: Caches = weakref.WeakKeyDictionary()
        self.last_report = Report()
        self._sinks: list[Sink] = []
        self._barriers: list[_Barrier] = []
        self._checkpoints: weakref.WeakKeyDictionary[Node, Any] = weakref.WeakKeyDictionary()
        self._last_run: tuple[weakref.WeakSet[Node], PlanData] | None = None  # its roots and its plan
        self._deferred: weakref.WeakKeyDictionary[Deferred[Any], None] = weakref.WeakKeyDictionary()
        if not options.looking:
            weakref.finalize(self, _warn_of_unwritten, self._sinks)

    def add_sink(self, sink: Sink) -> None:
        target = sink.target
        if not self.options.looking:
            target.check()
        for other in self._sinks:
            if other.target.location == target.location and (target.exclusive or other.target.exclusive):
                raise OutputError(
                    f"{target.location} is written twice: by {other.steps[0]} and {sink.steps[0]}"
                )
        self._sinks.append(sink)
        if getattr(target, "mode", None) == "checkpoint":
            self._checkpoints[sink.input] = target

    def defer(
        self, node: Node, finish: Callable[[list[Any]], T_co], where: Step | None = None
    ) -> Deferred[T_co]:
        deferred = Deferred(self, node, finish, where or node.steps[0])
        self._deferred[deferred] = None
        return deferred

    def describe(self, roots: Sequence[Node] | None = None, optimized: bool = True) -> PlanData:
        """By default, of the pending work. If the last run did all of it, that run's plan."""
        if roots is None:
            roots = [*self._sinks, *(deferred._node for deferred in self._deferred)]
        if optimized and self._last_run and all(root in self._last_run[0] for root in roots):
            return self._last_run[1]
        left, known = self._remaining(roots) if optimized else (roots, self.caches)
        return describe_job(left, self.options, known, optimized)

    def explain(
        self, roots: Sequence[Node] | None = None, format: str = "text", optimized: bool = True
    ) -> str:
        if format not in ("text", "json"):
            raise PlanError(f'format must be "text" or "json", not {format!r}')
        plan = self.describe(roots, optimized)
        return explain(plan) if format == "text" else json.dumps(plan, indent=2)

    def compute(self, node: Node) -> Dataset:
        return self._run([node])[0][node]

    def add_barrier(self, where: Step, action: Callable[[], object]) -> None:
        self._barriers.append(_Barrier(len(self._sinks), weakref.WeakSet(self._deferred), where, action))

    def drop_writes(self) -> None:
        if not self.options.looking:
            self._sinks.clear()
            self._barriers = []

    def take_pending(self) -> list[Phase]:
        """The pending work, cut at the barriers. It is pending no longer."""
        if self.options.looking:
            return []
        sinks, deferred, barriers = list(self._sinks), list(self._deferred), self._barriers
        self._sinks.clear()
        self._deferred.clear()
        self._barriers, phases, start = [], [], 0
        for barrier in barriers:
            phases.append(
                Phase(sinks[start : barrier.sinks], [x for x in deferred if x in barrier.deferred], barrier)
            )
            start, deferred = barrier.sinks, [x for x in deferred if x not in barrier.deferred]
        return [*phases, Phase(sinks[start:], deferred, None)]

    def run_phases(self, phases: Iterable[Phase], check: Callable[[], None] = lambda: None) -> Report:
        total = Report()
        for sinks, deferred, barrier in phases:
            check()
            total.absorb(self.resolve(deferred, sinks))
            if barrier is not None:
                check()
                with blaming(barrier.step):
                    barrier.action()
        if total.stages:
            self.last_report = total
        return total

    def run_pending(self) -> Report:
        report = self.run_phases(self.take_pending())
        while (self._sinks or self._barriers) and not self.options.looking:  # added at a barrier
            report.absorb(self.run_phases(self.take_pending()))
            self.last_report = report
        return report

    def resolve(self, deferred: Sequence[Deferred[Any]], sinks: Iterable[Sink] = ()) -> Report:
        for each in deferred:
            self._deferred.pop(each, None)
        datasets, report = self._run([*sinks, *(each._node for each in deferred)])
        for each in deferred:
            each._rows = list(rows_of(datasets[each._node]))
        return report

    def _remaining(self, roots: Sequence[Node]) -> tuple[Sequence[Node], Caches]:
        """Without the checkpoints that are up to date, and with their rows as known."""
        if not self._checkpoints:
            return roots, self.caches
        from stratoflow.pipeline.checkpoints import with_checkpoints

        return with_checkpoints(roots, self._checkpoints, self.caches)

    def _run(self, roots: Sequence[Node]) -> tuple[dict[Node, Dataset], Report]:
        try:
            left, known = self._remaining(roots)
            datasets, report = run_job(left, self.options, known) if left else ({}, Report())
        except StratoflowError as error:
            raise error.with_traceback(None) from error.__cause__  # the message says where; our frames do not
        self.caches.update((node, rows) for node, rows in list(known.items()) if rows.owner is not None)
        if roots:
            self._last_run, self.last_report = (weakref.WeakSet(roots), report.plan), report
        return datasets, report

    def __reduce__(self) -> Any:
        raise PlanError(
            "a collection cannot be used inside a function; use its as_list() or as_dict(), or join"
        )


def _warn_of_unwritten(sinks: list[Sink]) -> None:
    for sink in sinks:
        [step] = sink.steps
        message = (
            f"{sink.target.location} was never written: call run(), or use the pipeline in a `with` block"
        )
        warnings.warn_explicit(message, UserWarning, step.file, step.line)
