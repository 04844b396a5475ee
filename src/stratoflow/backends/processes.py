"""Slots that run tasks in worker processes, which are kept for later jobs."""

from __future__ import annotations

import os
import signal
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

from stratoflow import shipping
from stratoflow.backends import worker
from stratoflow.runtime.task import Task


class WorkerSlot:
    """One process in a pool of its own, since loky breaks a whole pool when one of its processes dies."""

    def __init__(self) -> None:
        import loky

        self._pool = loky.ProcessPoolExecutor(1, initializer=worker.start, initargs=(os.getpid(),))
        self.started: Future[None] = self._pool.submit(worker.warm_up)
        self._path = list(sys.path)
        self._modules = {
            name: getattr(module, "__spec__", None) for name, module in list(sys.modules.items())
        }
        _stop_at_exit(self)

    @property
    def current(self) -> bool:
        """Whether it would import what this process has: the path is the same, and nothing was reloaded."""
        modules = ((sys.modules.get(name), spec) for name, spec in self._modules.items())
        unchanged = all(
            module is None or getattr(module, "__spec__", None) is spec for module, spec in modules
        )
        return unchanged and self._path == sys.path

    def submit(self, task: Task) -> Future[bytes]:
        outcome: Future[bytes] = self._pool.submit(
            worker.serve, shipping.seal((task, os.getcwd(), dict(os.environ)))
        )
        return outcome

    def kill(self) -> None:
        _alive.discard(self)
        self.send(signal.SIGKILL)
        self._pool.shutdown(wait=True)

    def send(self, number: signal.Signals) -> None:
        for process in list((self._pool._processes or {}).values()):
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)


_idle: list[WorkerSlot] = []
_alive: set[WorkerSlot] = set()
_lock = threading.Lock()


def acquire() -> WorkerSlot:
    with _lock:
        while _idle:
            if (slot := _idle.pop()).current:
                return slot
            slot.kill()
    return WorkerSlot()


def release(slot: WorkerSlot) -> None:
    with _lock:
        _idle.append(slot)


def idle_count() -> int:
    return len(_idle)


def _stop_at_exit(slot: WorkerSlot) -> None:
    if not _alive:
        # Before loky's own hook, which would wait for each worker to finish starting and then to wind down.
        threading._register_atexit(_kill_all)  # type: ignore[attr-defined]
    _alive.add(slot)


def _kill_all() -> None:
    for slot in list(_alive):
        slot.kill()
