"""Counters. Each task attempt counts for itself, and only attempts that succeed are added up."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Counts = Counter[tuple[str, str]]

_current: ContextVar[Counts | None] = ContextVar("counts", default=None)


def increment(group: str, name: str, by: int = 1) -> None:
    """Count something for the running task. Outside a task, as when the planner samples, nothing is."""
    if (counts := _current.get()) is not None:
        counts[group, name] += by


@contextmanager
def counting_into(counts: Counts) -> Iterator[None]:
    token = _current.set(counts)
    try:
        yield
    finally:
        _current.reset(token)
