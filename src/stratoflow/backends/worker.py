"""What runs in a worker process."""

import os
import signal
import sys
import threading
import time
from functools import cache
from typing import TYPE_CHECKING

from stratoflow import shipping

if TYPE_CHECKING:
    from stratoflow.runtime.context import Workplace


def start(driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver decides what Ctrl-C does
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


class _Stopped(BaseException):
    """Unwinds a task, so that its functions are cleaned up before the process is killed."""


def _stop(number: int, frame: object) -> None:
    raise _Stopped


def serve(message: bytes) -> bytes:
    from stratoflow.runtime.task import run_task

    task, folder, environment = shipping.unseal(message)
    os.chdir(folder)
    if os.environ != environment:
        os.environ.clear()
        os.environ.update(environment)
        time.tzset()
    signal.signal(signal.SIGTERM, _stop)
    try:
        return shipping.seal(run_task(task, _workplace()))
    except _Stopped:
        sys.stdout.flush()
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.stdout.flush()
        sys.stderr.flush()
