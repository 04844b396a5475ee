"""The future of a task."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from stratoflow.compute.errors import Cancelled
from stratoflow.compute.session import Session


class TaskFuture(Future[Any]):
    """A standard future, except that a task can be cancelled while it runs."""

    def __init__(self, session: Session, release: Callable[[], None]) -> None:
        super().__init__()
        self.session = session
        self._release = release
        self._claim = threading.Lock()  # taken, for good, by the first of value, error and cancellation

    def _claimed(self) -> bool:
        if won := self._claim.acquire(blocking=False):
            self._release()
        return won

    def set_result(self, result: Any) -> None:
        if self._claimed():
            super().set_result(result)

    def set_exception(self, exception: BaseException | None) -> None:
        if self._claimed():
            super().set_exception(exception)

    def cancel(self) -> bool:
        if self._claimed():
            super().cancel()
            self.set_running_or_notify_cancel()  # wakes `wait` and `as_completed`
        return self.cancelled()

    def running(self) -> bool:
        return not self._claim.locked()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        except CancelledError:
            raise Cancelled(f"the task {self.session.task_name} was cancelled") from None

    def result(self, timeout: float | None = None) -> Any:
        if (error := self.exception(timeout)) is not None:
            raise error.with_traceback(None)  # its message and its cause have the user's lines
        return super().result()
