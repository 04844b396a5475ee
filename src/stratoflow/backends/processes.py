"""Slots that run tasks in worker processes, which are kept for later jobs."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from stratoflow import shipping
from stratoflow.backends import worker
from stratoflow.runtime.task import Task


class WorkerSlot:
    """One process in a pool of its own, since loky breaks a whole pool when one of its processes dies."""

    def __init__(self) -> None:
        import loky

        self._pool = loky.ProcessPoolExecutor(1, initializer=worker.start, initargs=(os.getpid(),))
        with _deaf_to_interrupts():
            self.started: Future[None] = self._pool.submit(worker.warm_up)
            _stop_at_exit(self)
        # The worker may die halfway through a result, whose end loky awaits while any writer is open.
        self._pool._result_queue._writer.close()
        self._variables = b""
        self._path = list(sys.path)
        self._modules = {
            name: getattr(module, "__spec__", None) for name, module in list(sys.modules.items())
        }

    @property
    def current(self) -> bool:
        """Whether it would import what this process has: the path is the same, and nothing was reloaded."""
        modules = ((sys.modules.get(name), spec) for name, spec in self._modules.items())
        unchanged = all(
            module is None or getattr(module, "__spec__", None) is spec for module, spec in modules
        )
        return unchanged and self._path == sys.path

    def submit(self, task: Task, variables: bytes) -> Future[bytes]:
        surroundings = worker.Surroundings.here(None if variables == self._variables else variables)
        outcome: Future[bytes] = self._pool.submit(worker.serve, shipping.seal((task, surroundings)))
        self._variables = variables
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
_inherited: list[WorkerSlot] = []  # held, since loky shuts down a pool that is collected
_lock = threading.Lock()


def _disown() -> None:
    """A forked child must neither use its parent's workers nor stop them."""
    global _lock
    _inherited.extend(_alive)
    _idle.clear()
    _alive.clear()
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_disown)


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """A process started inside inherits this, so Ctrl-C cannot make it print a traceback as it starts."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
    from multiprocessing.util import Finalize

    if not _alive:
        # Before loky's own hook, which would wait for each worker to finish starting and then to wind down.
        threading._register_atexit(_kill_all)  # type: ignore[attr-defined]
        Finalize(None, _kill_all, exitpriority=100)  # a child of `multiprocessing` first waits for its own
    _alive.add(slot)


def _kill_all() -> None:
    for slot in list(_alive):
        slot.kill()
