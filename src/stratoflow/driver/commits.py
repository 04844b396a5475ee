"""A job's sinks, between their writing and their commit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from stratoflow.driver.watching import Bulletin
from stratoflow.errors import DataLost, StratoflowError
from stratoflow.plan.endpoints import Staging


class Commits:
    """A sink is known by the id of its target. With `apart`, one sink's failure spares the others."""

    def __init__(self, apart: bool = False) -> None:
        self.apart = apart
        self.written: dict[int, tuple[Staging, list[Any]]] = {}  # with the receipts of its tasks
        self.failures: dict[int, StratoflowError] = {}

    def is_settled(self, target: int) -> bool:
        return target in self.written or target in self.failures

    @contextmanager
    def failing(self, targets: Iterable[int]) -> Iterator[None]:
        """An error inside fails the job or, if sinks fail apart, only these."""
        try:
            yield
        except StratoflowError as error:
            if not self.apart or isinstance(error, DataLost):
                raise
            for target in targets:
                self.failures.setdefault(target, error)

    def commit(self, bulletin: Bulletin) -> None:
        for target, (staging, receipts) in self.written.items():
            with self.failing([target]):
                staging.prepare(receipts)
        for target, (staging, _) in self.written.items():
            if target not in self.failures:
                with self.failing([target]):
                    staging.commit()
                    bulletin.committed(target)
