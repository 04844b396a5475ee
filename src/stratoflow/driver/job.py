"""One run of a plan, from the first planning to the commit."""

from __future__ import annotations

import shutil
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

from stratoflow.accumulators import Tally
from stratoflow.columns.batches import decode_all
from stratoflow.driver.measuring import measured
from stratoflow.driver.options import Options
from stratoflow.driver.placing import open_backend, share_of
from stratoflow.driver.progress import Progress
from stratoflow.driver.reports import Report, StageReport
from stratoflow.driver.routing import Piped, task_inputs
from stratoflow.driver.scheduling import is_gathered, runnable, targets_fed
from stratoflow.driver.watching import Bulletin
from stratoflow.errors import DataLost, ResourceError, StratoflowError
from stratoflow.lifecycle import Superstep
from stratoflow.optimizer.channels import is_piped
from stratoflow.optimizer.chart import Chart
from stratoflow.optimizer.explain import explain
from stratoflow.optimizer.lanes import Knowledge, Result
from stratoflow.optimizer.planner import JobGraph, plan_job
from stratoflow.optimizer.revision import revise
from stratoflow.optimizer.stages import Stage
from stratoflow.plan.datasets import Dataset, Layout
from stratoflow.plan.description import PlanData
from stratoflow.plan.endpoints import Staging
from stratoflow.plan.graph import walk
from stratoflow.plan.iterations import Iteration
from stratoflow.plan.operators import Cache, Limit, Node, Sink, Source
from stratoflow.plan.physical import Exchange, Input, Ship, Spool
from stratoflow.plan.shapes import refine, widen_all
from stratoflow.plan.steps import Misfit
from stratoflow.runtime import scratch
from stratoflow.runtime.blocks import read_blocks
from stratoflow.runtime.kernel import OutOfMemory
from stratoflow.runtime.status import clear_status, read_status
from stratoflow.runtime.task import Task, TaskResult, work_for

_MOST_SHORTAGES = 3
_MOST_RESTARTS = 2

# The rows of cached nodes. It belongs to the front end, and a job adds to it.
Caches = MutableMapping[Node, Dataset]


def rows_of(dataset: Dataset) -> Iterator[Any]:
    yield from decode_all(read_blocks(chain(*dataset.partitions)))  # this frame keeps the files alive


def describe_job(roots: Sequence[Node], options: Options, caches: Caches, optimized: bool = True) -> PlanData:
    """The plan that a run would start with, or the steps as they were written."""
    if not optimized:
        return Chart(roots).as_written()
    return Chart(roots).planned(plan_job(roots, options.settings(), Knowledge(stored=dict(caches.items()))))


def explain_job(roots: Sequence[Node], options: Options, caches: Caches) -> str:
    return explain(describe_job(roots, options, caches))


def run_job(roots: Sequence[Node], options: Options, caches: Caches) -> tuple[dict[Node, Dataset], Report]:
    """Write the roots that are sinks, all or none, and give the rows of the others."""
    with ExitStack() as cleanup:
        job = Job(roots, options, caches, cleanup)
        return job.run(), job.report


def run_apart(
    sinks: Sequence[Sink], options: Options, caches: Caches
) -> tuple[dict[Sink, StratoflowError], Report]:
    """Write sinks that share their work but not their fate, and give the errors of those that fail."""
    with ExitStack() as cleanup:
        job = Job(sinks, options, caches, cleanup)
        failures: dict[int, StratoflowError] = {}
        job.failures = failures
        job.run()
        return {sink: failures[id(sink.target)] for sink in sinks if id(sink.target) in failures}, job.report


class Job:
    """An iteration runs its supersteps as shallow copies of it: see `supersteps`."""

    def __init__(self, roots: Sequence[Node], options: Options, caches: Caches, cleanup: ExitStack) -> None:
        self.report = Report()
        self.failures: dict[int, StratoflowError] | None = (
            None  # by the id of the target, if sinks fail apart
        )
        self._roots = list(dict.fromkeys(roots))
        self._settings = options.settings()
        self._options = options
        self._caches = caches
        self._cleanup = cleanup
        self._knowledge = Knowledge(stored=dict(caches.items()))
        self._pruned: set[Hashable] = set()
        self._written: dict[int, tuple[Staging, list[Any]]] = {}  # by the id of the target
        self._keys: dict[Stage, list[Any]] = {}
        self._superstep: Superstep | None = None
        # Work counts once it has reached a spool or a sink, so what a new plan does again counts once.
        self._unsettled: dict[Stage | Dataset, Tally] = {}
        self._settled: dict[Hashable, Tally] = {}  # by the spool's name, or the id of the target
        for root in roots:
            if isinstance(root, Sink):
                root.target.check()
        scratch.sweep()
        self._scratch = scratch.Scratch()
        cleanup.callback(self._scratch.remove)
        self._stagings = cleanup.enter_context(ExitStack())  # closed after the tasks have stopped
        self._backend = open_backend(self._roots, options, self._settings)
        cleanup.callback(self._backend.close)
        self._chart, self._bulletin = Chart(self._roots), Bulletin()
        self._progress = Progress(debuggable=options.workers == 0)
        cleanup.callback(self._progress.close)

    def run(self) -> dict[Node, Dataset]:
        self._finish_or_restart()
        self.report.plan = self._chart.as_run()
        self._bulletin.post(self._chart.as_run, final=True)
        total = Tally(self.report.counters, self.report.gathered)
        for tally in self._settled.values():
            total.absorb(tally)
        self._bulletin.counted(self.report.counters)
        if skipped := self.report.counters["stratoflow", "skipped lines"]:
            import logging

            logging.getLogger("stratoflow").warning("Bad lines that lenient inputs skipped: %d", skipped)
        for target, (staging, receipts) in self._written.items():
            with self._failing([target]):
                staging.prepare(receipts)
        for target, (staging, _) in self._written.items():
            if target not in (self.failures or ()):
                with self._failing([target]):
                    staging.commit()
                    self._bulletin.committed(target)
        return {
            root: self._knowledge.stored[Result(root)] for root in self._roots if not isinstance(root, Sink)
        }

    def _finish_or_restart(self) -> None:
        """Rows that cannot be rebuilt as they were may be at odds with all that was made of them."""
        for _ in range(_MOST_RESTARTS):
            with suppress(DataLost):
                return self._finish_roots()
            for made in self._knowledge.stored, self._caches, self._pruned, self._written, self._settled:
                made.clear()
        return self._finish_roots()

    def _finish_roots(self) -> None:
        while unfinished := [root for root in self._roots if not self._is_finished(root)]:
            try:
                self._run_round(self._plan(unfinished))
            except Misfit as misfit:
                self._unlift(misfit)
            except OutOfMemory as shortage:
                self._add_buckets(shortage)

    def _plan(self, roots: Sequence[Node]) -> JobGraph:
        return plan_job(roots, self._settings, self._knowledge)

    @contextmanager
    def _failing(self, targets: Iterable[int]) -> Iterator[None]:
        """An error inside fails the job or, if sinks fail apart, only these."""
        try:
            yield
        except StratoflowError as error:
            if self.failures is None or isinstance(error, DataLost):
                raise
            for target in targets:
                self.failures.setdefault(target, error)

    def _is_finished(self, root: Node) -> bool:
        return (
            id(root.target) in self._written or id(root.target) in (self.failures or ())
            if isinstance(root, Sink)
            else Result(root) in self._knowledge.stored
        )

    def _unlift(self, misfit: Misfit) -> None:
        if misfit.step is None or misfit.step in self._knowledge.misfits:
            raise StratoflowError(f"a value does not fit its declared type: {misfit.reason}") from None
        self._knowledge.misfits[misfit.step] = misfit.reason
        # The real function may read what its lifted form did not. Pruned spools are pure, so can be redone.
        while self._pruned:
            name = self._pruned.pop()
            del self._knowledge.stored[name], self._settled[name]

    def _add_buckets(self, shortage: OutOfMemory) -> None:
        if self._settings.shortages == _MOST_SHORTAGES:
            raise ResourceError(
                f"the job does not fit in {self._settings.memory / 1e6:,.0f} MB however it is cut; a single "
                f"value or group may be too large. Raise memory=. ({shortage})"
            ) from None
        self._settings = replace(self._settings, shortages=self._settings.shortages + 1)

    def _run_round(self, job: JobGraph, beyond: Sequence[int] = ()) -> None:
        """`beyond` has the targets that need the graph without being part of it."""
        stages = runnable(job.stages)
        # What follows an iteration only looks like Python, until its shape is known.
        likely = stages if any(isinstance(stage.root, Iteration) for stage in job.stages) else job.stages
        if any(stage.python and stage.layout.partitions > 1 for stage in likely):
            self._backend.expect_python()
        outputs: dict[Stage, Dataset] = {}
        readers = Counter(producer for stage in stages for producer in stage.producers)
        for stage in stages:
            targets = () if self.failures is None else (*beyond, *targets_fed(stage, job))
            if self.failures and all(target in self.failures for target in targets):
                continue
            # A superstep's plan is made to be used again, so it stays as it is.
            if self._superstep is None and (revision := revise(job, stage, outputs)):
                for earlier, output in revision.kept.items():
                    self._chart.note_output(earlier, output)
                    if earlier in self._unsettled:
                        self._unsettled[output] = self._unsettled.pop(earlier)
                self._run_round(revision.job, targets)
                return
            began = time.monotonic()
            with self._failing(targets):
                self._run_stage(stage, outputs, job)
            self.report.stages.append(
                StageReport(stage.layout.partitions, stage.python, time.monotonic() - began)
            )
            for producer in stage.producers:
                readers[producer] -= 1
                if not readers[producer] and isinstance(producer.output, Exchange):
                    self._discard(outputs.pop(producer))

    def _discard(self, output: Dataset) -> None:
        shutil.rmtree(str(output.owner))

    def _run_stage(self, stage: Stage, outputs: dict[Stage, Dataset], job: JobGraph) -> None:
        output = stage.output
        if isinstance(output, Sink):
            staging = output.target.stage()
            self._stagings.callback(staging.close)
            work = work_for(stage.root, "", staging=staging, shown_rows=self._bulletin.shown_rows)
            results = self._run_tasks(stage, work, outputs, job)
            self._bulletin.staged(
                id(output.target), output.target.location, chain(*(x.head for x in results))
            )
            self._written[id(output.target)] = staging, [result.receipt for result in results]
        elif isinstance(stage.root, Iteration):
            from stratoflow.driver.iterations import run_iteration

            outputs[stage] = run_iteration(self, stage, outputs, job)
        elif isinstance(output, Spool):
            outputs[stage] = self._run_spool(stage, output, outputs, job)
        else:
            outputs[stage] = self._run_exchange(stage, output, outputs, job)
        if stage in outputs:
            self._chart.note_output(stage, outputs[stage])

    def _owner_of(self, spool: Spool) -> scratch.Scratch:
        return scratch.Scratch() if spool.whole else self._scratch

    def _run_spool(self, stage: Stage, spool: Spool, outputs: dict[Stage, Dataset], job: JobGraph) -> Dataset:
        owner = self._owner_of(spool)
        results = self._run_tasks(stage, work_for(stage.root, owner.folder()), outputs, job)
        partitions = [result.buckets[0] for result in results]
        shape = refine(spool.declared, widen_all(block.shape for block in chain(*partitions)))
        sample = [batch for result in results[:: 1 + len(results) // 8] for batch in result.sample]
        dataset = self._knowledge.stored[spool.name] = Dataset(shape, partitions, stage.layout, sample, owner)
        if spool.shape != spool.declared:
            self._pruned.add(spool.name)
        if isinstance(spool.name, Cache):
            self._caches[spool.name] = dataset
        return dataset

    def _run_exchange(
        self, stage: Stage, exchange: Exchange, outputs: dict[Stage, Dataset], job: JobGraph
    ) -> Dataset:
        folder = self._scratch.folder()
        if exchange.ship in (Ship.HASH, Ship.RANGE):
            from stratoflow.driver import passes
            from stratoflow.runtime.shuffle import Partitioner, boundaries_of

            boundaries = None
            if exchange.ship is Ship.RANGE:
                boundaries = boundaries_of(self._keys.pop(stage.producers[0]), exchange.partitions)
            whole, senders = (
                Partitioner(exchange.keys, exchange.partitions, boundaries),
                stage.layout.partitions,
            )
            strides = passes.strides(senders, whole.buckets) if self._settings.on_cluster else [1]
            work = work_for(stage.root, folder, partitioner=whole.part(0, whole.buckets, strides[0]))
            partitions = passes.gathered(self._run_tasks(stage, work, outputs, job))
            for span, stride in pairwise(strides):
                limits, _ = share_of(stage, self._settings, self._scratch.path)
                again = passes.Pass(stage, whole, span, stride, partitions, folder, limits)
                watch = lambda *_: self._bulletin.post(partial(self._chart.planned, job))
                partitions = again.buckets(self._backend.run(again.tasks, False, watch))
        elif is_piped(stage, job.stages, job.settings):
            tasks = self._tasks(stage, work_for(stage.root, folder), outputs)
            self._count(stage, [])
            self._chart.finish(stage, job, measured(stage, [], 0))
            return Piped(exchange.shape, [], stage.layout, owner=folder, tasks=tasks)
        else:
            results = self._run_tasks(
                stage, work_for(stage.root, folder, sampled_keys=exchange.keys), outputs, job
            )
            partitions = [list(result.buckets[0]) for result in results]
            self._keys[stage] = [key for result in results for key in result.keys]
        return Dataset(exchange.shape, partitions, Layout(len(partitions)), owner=folder)

    def _tasks(self, stage: Stage, work: bytes, outputs: dict[Stage, Dataset]) -> list[Task]:
        limits, resources = share_of(stage, self._settings, self._scratch.path)
        inputs = task_inputs(stage, outputs)
        rest = limits, len(inputs), self._superstep, resources, stage.channel
        return [Task(work, partition, own, *rest) for partition, own in enumerate(inputs)]

    def _run_tasks(
        self, stage: Stage, work: bytes, outputs: dict[Stage, Dataset], job: JobGraph
    ) -> list[TaskResult]:
        tasks = self._tasks(stage, work, outputs)
        leaves = [stage.originals[node] for node in walk([stage.root]) if isinstance(node, Source | Input)]
        rows_a_task = max(1.0, sum(job.estimator(leaf).rows for leaf in leaves) / len(tasks))
        results: list[TaskResult] = []
        began = time.monotonic()
        clear_status(self._scratch.path)
        self._bulletin.post(lambda: self._chart.planned(job, stage))

        def watch(finished: int, rows_read: int) -> None:
            fraction = (len(results) + finished + min(0.99, rows_read / rows_a_task)) / len(tasks)
            status = read_status(self._scratch.path) if stage.python else ""
            self._progress.show(f"stage {len(self.report.stages) + 1} {status}".strip(), fraction)
            self._bulletin.post(lambda: self._chart.planned(job, stage, fraction, status))

        # A limit needs only its first partitions, so those are tried in growing waves.
        enough = stage.root.count if isinstance(stage.root, Limit) and is_gathered(stage) else None
        while len(results) < len(tasks):
            wave = tasks[len(results) : None if enough is None else 2 * len(results) + 1]
            results += self._backend.run(wave, stage.python, watch)
            if enough is not None and sum(block.rows for x in results for block in x.buckets[0]) >= enough:
                break
        self._count(stage, results)
        self._chart.finish(stage, job, measured(stage, results, time.monotonic() - began))
        return results

    def _count(self, stage: Stage, results: Sequence[TaskResult]) -> None:
        tally = Tally()
        sources = (edge.source for edge in stage.edges.values())
        earlier = [self._unsettled.pop(each) for each in sources if each in self._unsettled]
        for each in *earlier, *(result.tally for result in results):
            tally.absorb(each)
        if isinstance(output := stage.output, Exchange):
            self._unsettled[stage] = tally
        else:
            self._settled[output.name if isinstance(output, Spool) else id(output.target)] = tally
