"""Lets a caller follow the jobs that a program runs, whichever front end starts them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stratoflow.plan.description import PlanData

Watcher = Callable[[PlanData], None]

_PAUSE = 0.25  # seconds between reports; describing a long plan is not free

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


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
        self._watcher = _watcher.get()
        self._due = 0.0

    def post(self, plan: Callable[[], PlanData], final: bool = False) -> None:
        if self._watcher is not None and (final or time.monotonic() >= self._due):
            self._watcher(plan())
            self._due = time.monotonic() + _PAUSE
