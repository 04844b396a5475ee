"""What a job's tasks last said they were doing. It goes through a file, which any local process can write."""

import os
import time
from contextlib import suppress
from pathlib import Path

_FILE = "status"
_PAUSE = 0.05  # seconds between two writes of one task
_LONGEST = 200


class StatusWriter:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._written = 0.0

    def __call__(self, status: str) -> None:
        if (now := time.monotonic()) - self._written < _PAUSE:
            return
        self._written = now
        draft = Path(self._scratch, f"{_FILE}-{os.getpid()}")
        with suppress(OSError):
            draft.write_text(status[:_LONGEST], "utf-8", "replace")
            draft.replace(Path(self._scratch, _FILE))


def read_status(scratch: str) -> str:
    with suppress(OSError):
        return Path(scratch, _FILE).read_text("utf-8")
    return ""


def clear_status(scratch: str) -> None:
    Path(scratch, _FILE).unlink(missing_ok=True)
