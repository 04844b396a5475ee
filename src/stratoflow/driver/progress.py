"""A progress bar, on a terminal and for long jobs only."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 2.0


class Progress:
    def __init__(self, debuggable: bool = False) -> None:
        self._debuggable = debuggable
        self._began = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def show(self, description: str, fraction: float) -> None:
        if self._debuggable and "bdb" in sys.modules:  # it would be drawn over pdb's prompt
            self.close()
            return
        if self._bar is None:
            if time.monotonic() - self._began < _QUIET_SECONDS or not (sys.stderr and sys.stderr.isatty()):
                return
            self._bar = _start_bar()
        self._bar.update(self._bar.task_ids[0], description=description, completed=fraction)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _start_bar() -> rich.progress.Progress:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar
