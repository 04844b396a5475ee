"""What a pipeline and its collections share: the options, the pending work and the caches."""

from __future__ import annotations

import json
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from stratoflow.driver.job import Caches, Report, describe_job, rows_of, run_job
from stratoflow.driver.options import Options
from stratoflow.errors import OutputError, PlanError, StratoflowError
from stratoflow.optimizer.explain import explain
from stratoflow.plan.datasets import Dataset
from stratoflow.plan.description import PlanData
from stratoflow.plan.operators import Node, Sink

T_co = TypeVar("T_co", covariant=True)


class Runner:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.caches: Caches = weakref.WeakKeyDictionary()
        self._sinks: list[Sink] = []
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

    def defer(self, node: Node, finish: Callable[[list[Any]], T_co]) -> Deferred[T_co]:
        deferred = Deferred(self, node, finish)
        self._deferred[deferred] = None
        return deferred

    def describe(self, roots: Sequence[Node] | None = None, optimized: bool = True) -> PlanData:
        """By default, of the pending work. If the last run did all of it, that run's plan."""
        if roots is None:
            roots = [*self._sinks, *(deferred._node for deferred in self._deferred)]
        if optimized and self._last_run and all(root in self._last_run[0] for root in roots):
            return self._last_run[1]
        return describe_job(roots, self.options, self.caches, optimized)

    def explain(
        self, roots: Sequence[Node] | None = None, format: str = "text", optimized: bool = True
    ) -> str:
        if format not in ("text", "json"):
            raise PlanError(f'format must be "text" or "json", not {format!r}')
        plan = self.describe(roots, optimized)
        return explain(plan) if format == "text" else json.dumps(plan, indent=2)

    def compute(self, node: Node) -> Dataset:
        return self._run([node])[0][node]

    def run_pending(self) -> Report:
        if self.options.looking:
            return Report()
        return self.resolve(list(self._deferred), self.take_sinks())

    def resolve(self, deferred: Sequence[Deferred[Any]], sinks: Iterable[Sink] = ()) -> Report:
        for each in deferred:
            self._deferred.pop(each, None)
        datasets, report = self._run([*sinks, *(each._node for each in deferred)])
        for each in deferred:
            each._rows = list(rows_of(datasets[each._node]))
        return report

    def take_sinks(self) -> list[Sink]:
        sinks = list(self._sinks)
        self._sinks.clear()
        return sinks

    def _run(self, roots: Sequence[Node]) -> tuple[dict[Node, Dataset], Report]:
        try:
            datasets, report = run_job(roots, self.options, self.caches) if roots else ({}, Report())
        except StratoflowError as error:
            raise error.with_traceback(None) from error.__cause__  # the message says where; our frames do not
        if roots:
            self._last_run = weakref.WeakSet(roots), report.plan
        return datasets, report

    def __reduce__(self) -> Any:
        raise PlanError("a collection cannot be used inside a function; collect() it first, or join with it")


def _warn_of_unwritten(sinks: list[Sink]) -> None:
    for sink in sinks:
        [step] = sink.steps
        message = (
            f"{sink.target.location} was never written: call run(), or use the pipeline in a `with` block"
        )
        warnings.warn_explicit(message, UserWarning, step.file, step.line)


class Deferred(Generic[T_co]):
    """A single value. It is computed by `get`, or along with the writes when the pipeline runs."""

    def __init__(self, runner: Runner, node: Node, finish: Callable[[list[Any]], T_co]) -> None:
        self._runner = runner
        self._node = node
        self._finish = finish
        self._rows: list[Any] | None = None

    def get(self) -> T_co:
        if self._rows is None:
            self._runner.resolve([self])
        assert self._rows is not None
        return self._finish(self._rows)

    def __repr__(self) -> str:
        return f"<Deferred {self._node.steps[0]}; get() gives its value>"
