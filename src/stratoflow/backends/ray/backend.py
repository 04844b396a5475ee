"""The backend for a Ray cluster. Every task is a Ray task, so nothing is held between stages.

Ray runs a task again when its worker dies, or when an object that it gave is lost with a node.
"""

from __future__ import annotations

import logging
import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import ray
from ray import exceptions

from stratoflow import shipping
from stratoflow.backends import variables
from stratoflow.backends.base import Watch
from stratoflow.backends.ray import bundles
from stratoflow.backends.ray.connection import Program, working_nodes
from stratoflow.backends.ray.paths import check_shared
from stratoflow.backends.ray.placement import Placement
from stratoflow.backends.ray.worker import ATTEMPTS, FeedBroken, Order, bundles_read, count_within
from stratoflow.errors import ClusterError, PlanError, ResourceError, StratoflowError
from stratoflow.formats.files.listing import absolute
from stratoflow.plan.graph import walk
from stratoflow.plan.operators import Node, Sink, Source
from stratoflow.plan.resources import Channel
from stratoflow.runtime.failures import Failure
from stratoflow.runtime.task import Task, TaskResult

_TICK = 0.05
_LOOK_AROUND = 0.5  # seconds between looks for nodes that have come or gone
_PATIENCE = 10.0  # seconds for cancelled tasks to stop before their workers are killed
_STORE_SHARE = 0.25  # of a node's object store, for the inputs that its tasks hold at once
_MOST_FETCHED = 256 << 20

_log = logging.getLogger("stratoflow")


class _Sent(NamedTuple):
    place: int  # among the tasks
    stream: Any
    seats: list[tuple[Placement, str]]


class RayBackend:
    def __init__(
        self, roots: Sequence[Node], tasks_per_node: int | None, most_nodes: int | None, recovery: str | None
    ) -> None:
        self._tasks_per_node, self._most_nodes = tasks_per_node, most_nodes
        self._recovery = recovery and absolute(recovery)
        self._nodes, self._looked = working_nodes(), time.monotonic()
        self._check(list(walk(roots)))
        self._program: Any = ray.put(Program.capture())
        self._classes: set[type] = set()
        # These last for one stage. The keys are sealed works.
        self._works: dict[bytes, Any] = {}
        self._placements: dict[bytes, Placement] = {}
        self._folder: bundles.SharedFolder | None = None

    def _check(self, plan: Sequence[Node]) -> None:
        inputs = (path for node in plan if isinstance(node, Source) for path in node.reader.witnesses())
        outputs = [node.target.location for node in plan if isinstance(node, Sink)]
        if any(node.hints.channel is Channel.FILE for node in plan):
            outputs.append(os.path.join(self._recovery_folder(), "channel"))
        check_shared(self._nodes, inputs, outputs)

    def _recovery_folder(self) -> str:
        if not self._recovery:
            raise PlanError(
                'on a cluster, channel="file" needs a folder that outlives any node: '
                "pass recovery= a URI, or a path that is mounted on all of them"
            )
        return self._recovery

    def expect_python(self, seconds: float) -> None:
        """Ray starts its workers."""

    def run(self, tasks: Sequence[Task], python: bool, watch: Watch) -> list[TaskResult]:
        waiting = deque(range(len(tasks)))
        running: dict[Any, _Sent] = {}
        results: dict[int, TaskResult] = {}
        try:
            while waiting or running:
                self._look_around()
                while waiting and self._has_room(tasks[waiting[0]]):
                    index, seats = waiting.popleft(), list[tuple[Placement, str]]()
                    stream = self._order(tasks[index], seats).start()
                    running[stream.completed()] = _Sent(index, stream, seats)
                for sent in map(running.pop, _finished(list(running), _TICK)):
                    for placement, node in sent.seats:
                        placement.give_back(node)
                    results[sent.place] = self._result(list(sent.stream))
                watch(len(results), 0)
        finally:
            _stop(running)
            self._works, self._placements, self._folder = {}, {}, None
        return [results[index] for index in range(len(tasks))]

    def _look_around(self) -> None:
        if time.monotonic() - self._looked > _LOOK_AROUND:
            living = {node.id: node for node in working_nodes()}
            self._nodes = [*(living.pop(x.id) for x in self._nodes if x.id in living), *living.values()]
            self._looked = time.monotonic()
            for placement in self._placements.values():
                placement.update(self._nodes)

    def _has_room(self, task: Task, piped: bool = False) -> bool:
        feeds = _feeds(task).values()
        return self._placement(task, piped).has_room and all(self._has_room(x, piped=True) for x in feeds)

    def _placement(self, task: Task, piped: bool) -> Placement:
        key = task.work if piped else b""  # each end of a pipe has its own
        if key not in self._placements:
            resources = task.resources | replace(task.resources, tasks_per_node=self._tasks_per_node)
            # A task that waits for its feed lends its core, and a task sent early would take that.
            placement = Placement(resources, self._most_nodes, eager=not _feeds(task))
            placement.update(self._nodes)
            self._placements[key] = placement
            if not placement.fits:
                _log.warning("Waiting for a node to join the cluster that has %s", resources.amounts())
        return self._placements[key]

    def _order(self, task: Task, seats: list[tuple[Placement, str]], piped: bool = False) -> Order:
        placement = self._placement(task, piped)
        seats.append((placement, node := placement.take()))
        if task.work not in self._works:
            self._works[task.work] = ray.put((task.work, variables.snapshot(task.work, self._classes)))
        if task.channel is Channel.FILE and self._folder is None:
            self._folder = bundles.SharedFolder(self._recovery_folder())
        feeds = {at: self._order(feed, seats, piped=True) for at, feed in _feeds(task).items()}
        bare = replace(task, work=b"", inputs={at: x for at, x in task.inputs.items() if at not in feeds})
        read, fetch_bytes = bundles_read(bare), self._fetch_bytes()
        refs, first = [x.ref for x in read], count_within((x.size for x in read), fetch_bytes)
        return Order(
            self._program,
            self._works[task.work],
            shipping.seal(bare),
            placement.options(node),
            refs[:first],
            refs[first:],
            fetch_bytes,
            feeds,
            self._folder.path if self._folder and task.channel is Channel.FILE else None,
            piped,
        )

    def _fetch_bytes(self) -> int:
        each = (x.resources.get("object_store_memory", 0) / x.resources["CPU"] for x in self._nodes)
        return min(_MOST_FETCHED, int(min(each, default=0) * _STORE_SHARE))

    def _result(self, refs: Sequence[Any]) -> TaskResult:
        try:
            last = ray.get(refs[-1])
        except exceptions.RayError as error:
            raise _explained(error) from None
        outcome = shipping.unseal(last) if isinstance(last, bytes) else None
        if isinstance(outcome, Failure):
            raise outcome.error
        if not isinstance(outcome, TaskResult):
            raise bundles.lost("a task gave fewer rows when it was run again")
        for block in chain(*outcome.buckets):
            if isinstance(block.place, bundles.Bundle):
                block.place.ref = refs[block.place.number]
            elif isinstance(block.place, bundles.SharedFile):
                block.place.folder = self._folder
        return outcome

    def close(self) -> None:
        self._program = None


def _feeds(task: Task) -> dict[int, Task]:
    return {at: given for at, given in task.inputs.items() if isinstance(given, Task)}


def _finished(refs: list[Any], seconds: float) -> list[Any]:
    ray.wait(refs, timeout=seconds, fetch_local=False)
    return ray.wait(refs, num_returns=len(refs), timeout=0, fetch_local=False)[0]


def _stop(running: dict[Any, _Sent]) -> None:
    for force in False, True:
        for sent in running.values():
            ray.cancel(sent.stream, force=force)
        if running:
            left = ray.wait(list(running), num_returns=len(running), timeout=_PATIENCE, fetch_local=False)[1]
            running = {ref: running[ref] for ref in left}


def _explained(error: exceptions.RayError) -> BaseException:
    cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
    match cause:
        case exceptions.ObjectLostError() | exceptions.StreamingGeneratorReplayInconsistentError():
            return bundles.lost(cause)
        case (
            exceptions.WorkerCrashedError()
            | exceptions.NodeDiedError()
            | exceptions.OutOfMemoryError()
            | FeedBroken()
        ):
            return ResourceError(
                f"a worker or its node died {ATTEMPTS} times on the same task. A function may crash the "
                f"interpreter or use more memory than the node has. {cause}"
            )
    return cause if isinstance(cause, StratoflowError) else ClusterError(f"Ray could not run a task: {error}")
