"""What runs in a worker process."""

import faulthandler
import fcntl
import io
import locale
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, NoReturn

from stratoflow import shipping
from stratoflow.backends import variables
from stratoflow.loading import loading

if TYPE_CHECKING:
    from stratoflow.runtime.context import Workplace


def start(driver: int) -> None:
    # The driver decides what Ctrl-C does. SIG_IGN would be inherited by the commands that functions start.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, write_through=False)  # or workers cut each other's lines
    threading.Thread(target=_exit_with, args=(driver,), daemon=True).start()


def _exit_with(driver: int) -> None:
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)


def kill_when_closed(lifeline: int, target: int) -> None:
    """Have Linux kill a process, or a negated group, since no thread runs while a function holds the GIL."""
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, target)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main(driver: int, *pipes: int) -> NoReturn:
    """The whole life of a worker. The first request is the program's arguments, and the rest are tasks."""
    start(driver)
    kill_when_closed(pipes[2], os.getpid())
    if sys.stderr:
        faulthandler.enable()
    # The pipes are not left to what a function starts, or this process's death would go unnoticed.
    requests, replies = os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")
    for pipe in requests, replies:
        os.set_inheritable(pipe.fileno(), False)
        os.register_at_fork(after_in_child=pipe.raw.close)
    with loading(before_user_code=True):
        import stratoflow.runtime.task  # noqa: F401
        from stratoflow.runtime.context import Workplace

    workplace = Workplace()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the driver is gone
        sys.argv[:] = pickle.load(requests)
        send(None, replies)
        while True:
            send(_serve(pickle.load(requests), workplace), replies)
    os._exit(1)


def send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


class Surroundings(NamedTuple):
    """What a function would find in the driver's process, and so must find here."""

    folder: str
    environment: dict[str, str]
    locale: str
    recursion_limit: int
    variables: bytes | None  # None if the worker has them already

    @classmethod
    def here(cls, variables: bytes | None) -> "Surroundings":
        return cls(
            os.getcwd(), dict(os.environ), locale.setlocale(locale.LC_ALL), sys.getrecursionlimit(), variables
        )

    def adopt(self) -> None:
        os.chdir(self.folder)
        if os.environ != self.environment:
            os.environ.clear()
            os.environ.update(self.environment)
            time.tzset()
        with suppress(locale.Error):
            locale.setlocale(locale.LC_ALL, self.locale)
        sys.setrecursionlimit(self.recursion_limit)
        if self.variables is not None:
            variables.adopt(self.variables)


def _stop(number: int, frame: object) -> None:
    """Unwinds a task, so that its functions are cleaned up before the process is killed."""
    from stratoflow.runtime.failures import Cancelled

    raise Cancelled


def _serve(message: bytes, workplace: "Workplace") -> bytes:
    from stratoflow.runtime.failures import Cancelled, Failure
    from stratoflow.runtime.task import run_task

    try:
        task, surroundings = shipping.unseal(message, newest=True)
        surroundings.adopt()
        signal.signal(signal.SIGTERM, _stop)
        return shipping.seal(run_task(task, workplace))
    except Cancelled:
        _flush()
        os._exit(1)
    except BaseException as error:  # such as a KeyboardInterrupt raised by the user's own code
        return shipping.seal(Failure(error))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _flush()


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
