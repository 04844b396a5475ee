"""Leads a program's process group, and ends it when the job manager asks, or dies.

Both look the same from here: standard input closes. The program runs in a child, so nothing that it does can
keep this process from noticing.
"""

import fcntl
import os
import signal
import sys
import threading
import time
from pathlib import Path

from stratoflow.client.messages import Failure, Outcome
from stratoflow.manager.folders import Folder
from stratoflow.manager.logs import Relay

GRACE_SECONDS = 5  # for an interrupted program to remove its unfinished output


def main(purpose: str, path: str, lock: str) -> None:
    folder = Folder(Path(path))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a server in the background ignores it
    printed, printing = os.pipe()
    watching, alive = os.pipe()
    _end_group_when_closed(watching)
    if (child := os.fork()) == 0:
        os.dup2(printing, 1)
        os.dup2(printing, 2)
        for descriptor in int(lock), printed, printing, alive:
            os.close(descriptor)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from stratoflow.manager.running import carry_out

        return carry_out(purpose, folder)
    try:
        os.close(printing)
        relay = Relay(printed, sys.stdout.fileno())
        threading.Thread(target=_stop_when_told, args=(child,), daemon=True).start()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        relay.finish()
        if folder.outcome() is None:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            folder.conclude(Outcome(Failure("job", f"its process {how}")))
    finally:
        os.killpg(0, signal.SIGKILL)


def _end_group_when_closed(pipe: int) -> None:
    """Only this process can write to the pipe, so if it is itself killed, Linux kills the rest."""
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _stop_when_told(child: int) -> None:
    os.read(0, 1)
    os.kill(child, signal.SIGINT)
    time.sleep(GRACE_SECONDS)
    os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
