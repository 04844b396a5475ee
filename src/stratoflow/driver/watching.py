"""Lets a caller follow the jobs that a program runs, whichever front end starts them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TYPE_CHECKING, Protocol

from stratoflow.counters import Counts
from stratoflow.plan.description import PlanData

if TYPE_CHECKING:
    from stratoflow.runtime.heads import Shown

Watcher = Callable[[PlanData], None]

_SHOWN_ROWS = 20
_PAUSE = 0.25  # seconds between reports; describing a long plan is not free

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class Observer(Protocol):
    """Follows one job."""

    def planned(self, plan: PlanData) -> None: ...

    def counted(self, counters: Counts) -> None: ...

    def committed(self, location: str, head: list[Shown]) -> None: ...


# Each gives an observer for every job that starts in this process, on whichever thread.
observers: list[Callable[[], Observer]] = []


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Each job started inside hands `watcher` its plan: as it starts, a few times a second, and as it ends.

    It is called on the job's thread, and what it raises stops the job.
    """
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


class Bulletin:
    def __init__(self) -> None:
        self._observers = [make() for make in observers]
        self._watchers = [*filter(None, [_watcher.get()]), *(each.planned for each in self._observers)]
        self._due = 0.0
        self._heads: dict[int, tuple[str, list[Shown]]] = {}
        self.shown_rows = _SHOWN_ROWS if self._observers else 0

    def post(self, plan: Callable[[], PlanData], final: bool = False) -> None:
        if self._watchers and (final or time.monotonic() >= self._due):
            described = plan()
            for watcher in self._watchers:
                watcher(described)
            self._due = time.monotonic() + _PAUSE

    def counted(self, counters: Counts) -> None:
        for observer in self._observers:
            observer.counted(counters)

    def staged(self, target: int, location: str, rows: Iterable[Shown]) -> None:
        self._heads[target] = location, list(islice(rows, self.shown_rows))

    def committed(self, target: int) -> None:
        for observer in self._observers:
            observer.committed(*self._heads[target])
