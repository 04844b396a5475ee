"""A pipeline's sources."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from stratoflow.driver.options import MOST_PARTITIONS, check_count
from stratoflow.formats.files.listing import Paths
from stratoflow.pipeline.collection import Collection
from stratoflow.pipeline.runner import Runner
from stratoflow.pipeline.steps import step
from stratoflow.plan.endpoints import Reader
from stratoflow.plan.operators import Source

T = TypeVar("T")


class Reading:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def _source(self, name: str, reader: Reader, partitions: int | None = None) -> Collection[Any]:
        return Collection(self._runner, Source(reader, partitions=partitions, steps=(step(name),)))

    def create(self, values: Iterable[T], partitions: int | None = None) -> Collection[T]:
        """The values as they are now."""
        from stratoflow.formats.values import ValuesReader

        if partitions is not None:
            check_count("partitions", partitions, 1, MOST_PARTITIONS)
        return self._source("create", ValuesReader(values), partitions)

    def read_text(self, path: Paths, *, encoding: str = "utf-8") -> Collection[str]:
        """The lines of files, without their line ends."""
        from stratoflow.formats.text import TextReader

        return self._source("read_text", TextReader(path, encoding=encoding))

    def read_csv(self, path: Paths, schema: type | None = None) -> Collection[Any]:
        from stratoflow.formats.csv import CsvReader

        return self._source("read_csv", CsvReader(path, schema))
