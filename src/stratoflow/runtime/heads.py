"""The first rows that a task writes, as text for someone who is watching the job."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from stratoflow.columns.batches import Batch
from stratoflow.errors import shorten
from stratoflow.formats.records import named_fields

_MOST_COLUMNS = 40
_LONGEST_CELL = 300

Shown = dict[str, str]  # by column


class Head:
    def __init__(self, wanted: int) -> None:
        self.rows: list[Shown] = []
        self._wanted = wanted

    def of_rows(self, rows: Iterator[Any]) -> Iterator[Any]:
        return chain(map(self._noted, islice(rows, self._wanted)), rows) if self._wanted else rows

    def of_batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return map(self._noted_batch, batches) if self._wanted else batches

    def _noted(self, row: Any) -> Any:
        self.rows.append({_text(name): _text(value) for name, value in islice(_fields(row), _MOST_COLUMNS)})
        return row

    def _noted_batch(self, batch: Batch) -> Batch:
        if count := min(len(batch), self._wanted - len(self.rows)):
            for row in batch.slice(0, count).rows():
                self._noted(row)
        return batch


def _fields(row: Any) -> Iterable[tuple[Any, Any]]:
    if fields := named_fields(row):
        return fields.items()
    return enumerate(row) if isinstance(row, tuple) and row else [("value", row)]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        return shorten(value)
    return value[:_LONGEST_CELL] + "..." * (len(value) > _LONGEST_CELL)
