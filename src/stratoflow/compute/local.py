"""Nodes that are child processes, each at the other end of a pipe."""

from __future__ import annotations

import importlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from stratoflow import shipping
from stratoflow.backends import worker
from stratoflow.compute.nodes import Node
from stratoflow.compute.runner import Runner
from stratoflow.compute.transport import Place, module_specs

# Unlike multiprocessing's, this start does not import the main script, which so needs no guard.
_BOOT = f"import sys; sys.path[:] = sys.argv[4:]; import {__name__} as m; m.serve(*map(int, sys.argv[1:4]))"

_MOST_FROZEN = 5.0  # seconds that a node may stay stopped
_TICK = 0.05

_reloaded: dict[str, int] = {}  # on a node: the driver's count for each module when this last loaded it


@dataclass(frozen=True)
class LocalEnvironment:
    path: list[str]
    folder: str
    variables: dict[str, str]
    reloads: dict[str, int]

    def install(self) -> None:
        sys.path[:] = self.path
        importlib.invalidate_caches()
        with suppress(OSError):
            os.chdir(self.folder)
        for name in os.environ.keys() - self.variables.keys():
            del os.environ[name]
        os.environ.update(self.variables)
        time.tzset()
        for name, _ in self.reloads.items() - _reloaded.items():
            sys.modules.pop(name, None)
        _reloaded.update(self.reloads)


class LocalTransport:
    poll_seconds: float | None = None

    def __init__(self, attributes: Sequence[Mapping[str, Any]]) -> None:
        host = socket.gethostname()
        self._places = [Place(index, host, dict(own), False) for index, own in enumerate(attributes)]
        self._lock = threading.Lock()
        self._specs: dict[str, object] = {}
        self._reloads: dict[str, int] = {}

    def places(self) -> list[Place]:
        return self._places

    def start(self, place: Place, node: Node) -> ProcessLink:
        return ProcessLink(node)

    def environment(self) -> LocalEnvironment:
        with self._lock:
            specs = module_specs()
            for name, spec in specs.items():
                if self._specs.get(name, spec) is not spec:
                    self._reloads[name] = self._reloads.get(name, 0) + 1
            self._specs.update(specs)
            return LocalEnvironment(list(sys.path), os.getcwd(), dict(os.environ), dict(self._reloads))


class ProcessLink:
    def __init__(self, node: Node) -> None:
        self._greeting: bytes | None = shipping.seal(node)
        self._lock = threading.Lock()
        self._pipe, pipe = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        with pipe, lifeline:
            ends = pipe.fileno(), lifeline.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *map(str, (os.getpid(), *ends, *sys.path))],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                start_new_session=True,  # Ctrl-C is the driver's, and what jobs start ends with their node
            )
        self._frozen = False
        if hasattr(os, "waitid"):  # macOS has it from Python 3.13
            threading.Thread(target=self._watch, name=f"stratoflow over {node.id}", daemon=True).start()

    def _watch(self) -> None:
        """Ask the system, since a node whose job holds the GIL is as silent as one that is stopped."""
        stopped = partial(os.waitid, os.P_PID, self._process.pid)
        with suppress(ChildProcessError):  # it has ended
            while not self._frozen and stopped(os.WSTOPPED | os.WNOWAIT):
                deadline = time.monotonic() + _MOST_FROZEN
                while not self._frozen and stopped(os.WSTOPPED | os.WNOWAIT | os.WNOHANG):
                    self._frozen = time.monotonic() > deadline
                    time.sleep(_TICK)
            self.kill()

    def send(self, batch: bytes) -> None:
        self._pipe.send_bytes(batch)

    def receive(self) -> bytes:
        if self._greeting is not None:
            self._pipe.send_bytes(self._greeting)
            self._greeting = None
        return self._pipe.recv_bytes()

    def kill(self) -> None:
        with self._lock, suppress(ProcessLookupError, PermissionError):
            if self._process.returncode is None:  # once it is reaped, its id may be another's
                os.killpg(self._process.pid, signal.SIGKILL)

    def release(self, error: Exception) -> str:
        with self._lock:
            status = self._process.wait()
        self._pipe.close()
        self._lifeline.close()
        if self._frozen:
            return f"it was stopped for more than {_MOST_FROZEN:g} s"
        return f"it exited with status {status}" if status >= 0 else f"it got signal {-status}"


def serve(driver: int, channel: int, lifeline: int) -> NoReturn:
    """The whole life of a node's process."""
    worker.kill_when_closed(lifeline, -os.getpid())
    worker.start(driver)  # for when a fork of the driver keeps the pipes open
    pipe = Connection(channel)
    # A job's child must not keep the channel open, or the node's death would go unnoticed.
    os.set_inheritable(channel, False)
    os.register_at_fork(after_in_child=pipe.close)
    try:
        with suppress(EOFError, ConnectionError):
            runner = Runner(shipping.unseal(pipe.recv_bytes()))
            threading.Thread(target=_report, args=(runner, pipe), daemon=True).start()
            while True:
                runner.deliver(pipe.recv_bytes())
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)


def _report(runner: Runner, pipe: Connection) -> None:
    try:
        while True:
            pipe.send_bytes(runner.collect())
    finally:
        os._exit(1)
