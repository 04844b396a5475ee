"""What runs in a Ray worker: a generator that gives a task's bundles, and then its outcome.

The task has a thread, as on one machine. The main thread attends to it: only there can Ray interrupt, take
an object, or lend the worker's core to another task while this one waits.
"""

from __future__ import annotations

import os
import queue
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, takewhile
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError, TaskUnschedulableError

from stratoflow import shipping
from stratoflow.backends import variables
from stratoflow.backends.ray.bundles import Bundle, Content, FileStore, ObjectStore, lost
from stratoflow.backends.ray.connection import Program
from stratoflow.backends.ray.failures import FeedBroken, check_attempt, is_loss
from stratoflow.backends.ray.status import Herald
from stratoflow.backends.thread import ThreadSlot
from stratoflow.columns.batches import Batch
from stratoflow.columns.layout import schema
from stratoflow.errors import StratoflowError
from stratoflow.immutable import immutable
from stratoflow.runtime import scratch
from stratoflow.runtime.evaluator import Slice
from stratoflow.runtime.failures import Failure
from stratoflow.runtime.task import Task, TaskResult

_TICK = 0.1  # a thread that is blocked cannot be interrupted, so none blocks for longer
_FETCH_SECONDS = 3  # an object that takes longer may be waiting for a core to be rebuilt on
# Ray 2.61 moves an argument above 100 KB to its store, and may then never free the objects that it refers to.
# So references travel in small arguments.
_MOST_INLINE = 16 << 10
_REFERENCES_AN_ARGUMENT = 200


@immutable
class Order:
    """All it takes to start a task, from the driver or from the task that it feeds."""

    program: Any  # these two are references, so that a node gets one copy for all its tasks
    work: Any
    task: Any  # sealed, without its work and its feeds; see `carried`
    options: Mapping[str, Any]
    prefetched: Sequence[Any]  # the first bundles that it reads: Ray brings them before it starts
    later: Sequence[Any]  # the rest, which need not fit in the store together
    fetch_bytes: int
    feeds: Mapping[int, Order]  # by the position of the input
    folder: str | None  # for a file channel
    piped: bool
    retries: int
    board: bytes  # for its status

    @staticmethod
    def carried(task: bytes) -> Any:
        return task if len(task) < _MOST_INLINE else ray.put(task)

    def start(self) -> Any:
        rest = replace(self, program=None, work=None, task=None, prefetched=(), later=())
        size = _REFERENCES_AN_ARGUMENT
        later = (list(self.later[at : at + size]) for at in range(0, len(self.later), size))
        remote = _remote.options(**{"max_retries": self.retries, **self.options})
        return remote.remote(self.program, self.work, self.task, rest, *self.prefetched, *later)


def bundles_read(task: Task) -> list[Bundle]:
    slices = (given for given in task.inputs.values() if isinstance(given, Slice))
    places = dict.fromkeys(block.place for given in slices for block in given.blocks)
    return [place for place in places if isinstance(place, Bundle)]


def serve(
    program: Program, stage: tuple[bytes, bytes], sealed: bytes, order: Order, *inputs: object
) -> Iterator[Content | bytes]:
    """`inputs` are the contents of the first bundles, and lists of references to the rest."""
    work, snapshot = stage
    with ExitStack() as cleanup:
        try:
            check_attempt(order.retries)
            program.install()
            folder = _scratch()
        except StratoflowError as error:
            yield shipping.seal(Failure(error))
            return
        cleanup.callback(folder.remove)
        attendant, task = _Attendant(Herald(order.board, folder.path)), shipping.unseal(sealed, newest=True)
        variables.adopt(snapshot)
        cleanup.callback(_Fetcher(attendant, bundles_read(task), inputs, order.fetch_bytes).let_go)
        feeds = {at: _Feed(attendant, each, cleanup) for at, each in order.feeds.items()}
        limits = replace(task.limits, scratch=folder.path)
        store = (
            FileStore(limits, task.compression, order.folder)
            if order.folder
            else ObjectStore(limits, task.compression, attendant.ask, order.piped)
        )
        task = replace(task, work=work, inputs=task.inputs | feeds, limits=limits, store=store)
        outcome = yield from attendant.run(task)
        for feed in feeds.values():
            outcome = feed.settle(outcome)
    sys.stdout.flush()
    sys.stderr.flush()
    yield shipping.seal(outcome)


_remote: Any = ray.remote(retry_exceptions=[FeedBroken])(serve)  # type: ignore[call-overload]


def _scratch() -> scratch.Scratch:
    _sweep_once()
    return scratch.Scratch()


_sweep_once = cache(scratch.sweep)
_slot = cache(ThreadSlot)


class _Attendant:
    def __init__(self, herald: Herald) -> None:
        self._herald = herald
        self._requests: queue.SimpleQueue[tuple[Any, Future[Any]] | None] = queue.SimpleQueue()

    def ask(self, request: Content | Callable[[], Any]) -> Any:
        """From the task's thread: have an object stored, or a function called."""
        self._requests.put((request, answer := Future[Any]()))
        while not answer.done():
            with suppress(TimeoutError):
                answer.exception(_TICK)
        return answer.result()

    def run(self, task: Task) -> Generator[Content, None, TaskResult | Failure]:
        outcome = _slot().submit(task)
        try:
            outcome.add_done_callback(lambda _: self._requests.put(None))
            for request, answer in iter(self._next_request, None):
                if isinstance(request, Content):
                    yield request
                    answer.set_result(None)
                    continue
                try:
                    answer.set_result(request())
                except RayError as error:
                    answer.set_exception(error)
            return outcome.result()
        finally:
            if not outcome.done():  # cancelled
                if not _slot().close():
                    os._exit(1)
                _slot.cache_clear()

    def _next_request(self) -> tuple[Any, Future[Any]] | None:
        while True:
            self._herald()
            with suppress(queue.Empty):
                return self._requests.get(timeout=_TICK)


class _Fetcher:
    """Gives bundles their contents. Those that were not prefetched are brought a few at a time."""

    def __init__(
        self, attendant: _Attendant, bundles: Sequence[Bundle], inputs: Sequence[object], most_bytes: int
    ) -> None:
        self._attendant, self._most_bytes = attendant, most_bytes
        self._prefetched = [each for each in inputs if not isinstance(each, list)]
        self._later = [ref for each in inputs if isinstance(each, list) for ref in each]
        self._sizes = [bundle.size for bundle in bundles[len(self._prefetched) :]]
        self._held: dict[int, object] = {}
        for index, bundle in enumerate(bundles):
            bundle.fetch = partial(self._content, index)

    def let_go(self) -> None:
        """Now, and not when the garbage is next collected, which an idle worker never does."""
        self._prefetched, self._later, self._held = [], [], {}

    def _content(self, index: int) -> object:
        if (first := index - len(self._prefetched)) < 0:
            return self._prefetched[index]
        if first not in self._held:
            self._held = {}
            refs = self._later[first : first + count_within(self._sizes[first:], self._most_bytes)]
            try:
                contents = ray.get(refs, timeout=_FETCH_SECONDS)
            except GetTimeoutError:
                contents = self._attendant.ask(partial(ray.get, refs))
            self._held = dict(enumerate(contents, first))
        return self._held[first]


def count_within(sizes: Iterable[int], most: int) -> int:
    """How many of the first sizes add up to no more than `most`, but at least one."""
    return max(1, sum(1 for _ in takewhile(most.__ge__, accumulate(sizes))))


class _Feed:
    """The batches of another task, as it gives them."""

    def __init__(self, attendant: _Attendant, order: Order, cleanup: ExitStack) -> None:
        self._attendant = attendant
        self._stream = order.start()
        self._outcome: TaskResult | Failure | RayError | None = None
        cleanup.callback(lambda: self._outcome is None and ray.cancel(self._stream))

    def __iter__(self) -> Iterator[Batch]:
        try:
            while isinstance(given := self._attendant.ask(lambda: ray.get(next(self._stream))), Content):
                shape = shipping.unseal(given.shape)
                yield Batch(
                    shape, pa.ipc.read_record_batch(pa.py_buffer(given.messages[0].copy()), schema(shape))
                )
            self._outcome = shipping.unseal(given)
        except RayError as error:
            self._outcome = error
        if not isinstance(self._outcome, TaskResult):
            raise StratoflowError("the step before this one failed")

    def settle(self, outcome: TaskResult | Failure) -> TaskResult | Failure:
        """The outcome of both ends together."""
        cause = self._outcome.cause if isinstance(self._outcome, RayTaskError) else None
        if (cause and is_loss(cause)) or isinstance(
            self._outcome, TaskUnschedulableError
        ):  # not its own death
            return Failure(lost(cause or self._outcome))
        if isinstance(self._outcome, RayError):
            raise FeedBroken(str(self._outcome))
        if isinstance(self._outcome, TaskResult) and isinstance(outcome, TaskResult):
            self._outcome.tally.absorb(outcome.tally)
            outcome.tally = self._outcome.tally
        return self._outcome if isinstance(self._outcome, Failure) else outcome
