"""Slots that run tasks in worker processes, which are kept for later jobs.

A worker is a new interpreter. A fork would be ready sooner, but would share the program's connections and
inherit locks that the threads of Arrow and DuckDB hold.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from stratoflow import shipping
from stratoflow.backends import worker
from stratoflow.runtime.task import Task

# Unlike multiprocessing's, this start does not import the main script, which so needs no guard.
_BOOT = f"""
import sys
sys.path[:] = sys.argv[5:]
from stratoflow.loading import loading
with loading(before_user_code=True):
    import {worker.__name__} as worker
worker.main(*map(int, sys.argv[1:5]))
"""


class WorkerDied(Exception):
    """Its text says how."""


class WorkerSlot:
    """A process that answers each request with one reply, and a thread here that waits for them."""

    def __init__(self) -> None:
        (its_requests, requests), (replies, its_replies) = _pipe(), _pipe()
        its_lifeline, lifeline = _pipe()
        its_pipes = its_requests, its_replies, its_lifeline
        self._lifeline = os.fdopen(lifeline, "wb")
        self._requests, self._replies = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        try:
            with _deaf_to_interrupts():
                arguments = map(str, (os.getpid(), *its_pipes, *sys.path))
                flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
                self._process = subprocess.Popen(
                    [sys.executable, *flags, "-c", _BOOT, *arguments],
                    stdin=subprocess.DEVNULL,
                    pass_fds=its_pipes,
                )
                _alive.add(self)
        finally:
            for end in its_pipes:
                os.close(end)
        self._asked: queue.SimpleQueue[tuple[object, Future[Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._converse, name="stratoflow worker", daemon=True).start()
        self.started: Future[None] = self._ask(sys.argv)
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
        outcome: Future[bytes] = self._ask(shipping.seal((task, surroundings)))
        self._variables = variables
        return outcome

    def _ask(self, request: object) -> Future[Any]:
        reply: Future[Any] = Future()
        self._asked.put((request, reply))
        return reply

    def _converse(self) -> None:
        with suppress(BrokenPipeError), self._requests, self._replies:
            for request, reply in iter(self._asked.get, None):
                try:
                    worker.send(request, self._requests)
                    reply.set_result(pickle.load(self._replies))
                except Exception:  # perhaps halfway through a reply, so that no later one could be read
                    self._process.kill()
                    status = self._process.wait()
                    how = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
                    reply.set_exception(WorkerDied(how))
                del request, reply

    def interrupt(self) -> None:
        """Ask it to unwind its task and exit."""
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._lifeline.close()
        self._asked.put(None)
        _alive.discard(self)


_idle: list[WorkerSlot] = []
_alive: set[WorkerSlot] = set()
_inherited: list[WorkerSlot] = []  # held, since collecting one would flush its pipe
_lock = threading.Lock()


def _disown() -> None:
    """A forked child must neither use its parent's workers nor stop them."""
    global _lock
    for slot in _alive:
        slot._lifeline.close()
    _inherited.extend(_alive)
    _idle.clear()
    _alive.clear()
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_disown)


def _pipe() -> list[int]:
    """Neither end takes the number of a standard stream, as it would in a program that has closed one."""
    first = os.pipe()
    try:
        return [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in first]
    finally:
        for end in first:
            os.close(end)


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """A process started inside inherits this, so Ctrl-C cannot make it print a traceback as it starts."""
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


@atexit.register
def _kill_all() -> None:
    for slot in list(_alive):
        slot.interrupt()  # all at once, since each takes a while to give back its memory
    for slot in list(_alive):
        slot.kill()
