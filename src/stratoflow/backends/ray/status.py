"""Carries what functions say they are doing from the workers to the driver, through Ray's key-value table."""

import os
import time

from ray.experimental import internal_kv as table

from stratoflow.runtime.status import StatusWriter, read_status

_PAUSE = 0.25  # seconds between two looks of a worker


class Noticeboard:
    """The driver's end, for one stage. It repeats the status in the job's own folder."""

    def __init__(self, scratch: str) -> None:
        self.key = f"stratoflow-status-{os.urandom(8).hex()}".encode()
        self._write = StatusWriter(scratch)
        table._internal_kv_put(self.key, b"")

    def look(self) -> None:
        if status := table._internal_kv_get(self.key):
            self._write(status.decode())

    def close(self) -> None:
        table._internal_kv_del(self.key)


class Herald:
    """A task's end. Call it often."""

    def __init__(self, key: bytes, scratch: str) -> None:
        self._key, self._scratch = key, scratch
        self._told, self._due = "", 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PAUSE
            if (status := read_status(self._scratch)) != self._told:
                self._told = status
                if table._internal_kv_exists(self._key):  # not if Ray is rebuilding a finished stage
                    table._internal_kv_put(self._key, status.encode())
