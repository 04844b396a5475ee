"""What runs in a worker process."""

import io
import locale
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from stratoflow import shipping
from stratoflow.backends import variables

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


@cache
def _workplace() -> "Workplace":
    from stratoflow.runtime.context import Workplace

    return Workplace()


def warm_up() -> None:
    import stratoflow.runtime.groups
    import stratoflow.runtime.task  # noqa: F401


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


def serve(message: bytes) -> bytes:
    from stratoflow.runtime.failures import Cancelled
    from stratoflow.runtime.task import run_task

    task, surroundings = shipping.unseal(message, newest=True)
    surroundings.adopt()
    signal.signal(signal.SIGTERM, _stop)
    try:
        return shipping.seal(run_task(task, _workplace()))
    except Cancelled:
        sys.stdout.flush()
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.stdout.flush()
        sys.stderr.flush()
