"""A collection's sinks."""

from __future__ import annotations

import os
from typing import Literal

from stratoflow.pipeline.runner import Runner
from stratoflow.pipeline.steps import step
from stratoflow.plan.endpoints import Target
from stratoflow.plan.operators import Node, Sink

Path = str | os.PathLike[str]
WriteMode = Literal["error", "overwrite", "append"]


class Writing:
    """A write is pending until the pipeline runs."""

    _runner: Runner
    _node: Node

    def _write(self, name: str, target: Target) -> None:
        self._runner.add_sink(Sink(self._node, target, steps=(step(name),)))

    def write_text(self, path: Path, *, mode: WriteMode = "error", single_file: bool | None = None) -> None:
        """`str` of each element, on a line."""
        from stratoflow.formats.text import text_target

        self._write("write_text", text_target(path, mode=mode, single_file=single_file))

    def write_csv(self, path: Path, *, mode: WriteMode = "error", single_file: bool | None = None) -> None:
        from stratoflow.formats.csv import csv_target

        self._write("write_csv", csv_target(path, mode=mode, single_file=single_file))
