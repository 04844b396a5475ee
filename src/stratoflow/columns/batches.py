"""Batches: rows of one shape, as Arrow columns."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from stratoflow.columns import codec
from stratoflow.columns.layout import FILLER, schema
from stratoflow.immutable import immutable
from stratoflow.plan.shapes import Shape, Struct

# Python objects are several times the size of their columns, and quickest while they stay in the cache.
_PYTHON_ROWS = 16_384
_PYTHON_BYTES = 1 << 20
_STRIDE = 127  # one row in so many is sized up; a prime, so that rows which take turns all get theirs
_MOST_ITEMS = 32


@immutable
class Batch:
    """`data` has exactly the schema that `layout.schema` gives for `shape`."""

    shape: Shape
    data: pa.RecordBatch

    @staticmethod
    def of_columns(shape: Shape, columns: Sequence[pa.Array], length: int) -> Batch:
        columns = columns or [pa.nulls(length, FILLER)]
        return Batch(shape, pa.RecordBatch.from_arrays(columns, schema=schema(shape)))

    @staticmethod
    def of_rows(rows: Sequence[Any], shape: Shape | None = None) -> Batch:
        """Encode rows in the shape they turn out to have, or in `shape`, which must hold them."""
        found, columns = codec.encode(rows)
        batch = Batch.of_columns(found, columns, len(rows))
        return batch if shape is None else batch.converted(shape)

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def nbytes(self) -> int:
        return int(self.data.nbytes)

    @property
    def columns(self) -> list[pa.Array]:
        return list(self.data.columns) if self.shape.width else []

    def rows(self) -> list[Any]:
        return codec.decode(self.shape, self.columns, len(self))

    def slice(self, start: int, length: int) -> Batch:
        return Batch(self.shape, self.data.slice(start, length))

    def item(self, index: int) -> Batch:
        """One item of rows that are structs and never None."""
        assert isinstance(self.shape, Struct)
        start, end = self.shape.offsets[index : index + 2]
        return Batch.of_columns(self.shape.items[index], self.columns[start:end], len(self))

    def converted(self, shape: Shape) -> Batch:
        if shape == self.shape:
            return self
        return Batch.of_columns(shape, codec.convert(self.shape, shape, self.columns, len(self)), len(self))

    def pieces(self, most_bytes: int = _PYTHON_BYTES, most_rows: int = _PYTHON_ROWS) -> Iterator[Batch]:
        """Slices of bounded size; by default, of a size to decode at once."""
        step = max(1, min(most_rows, len(self) * most_bytes // max(1, self.nbytes)))
        return (self.slice(start, step) for start in range(0, len(self), step))


def decode_all(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(piece.rows() for batch in batches for piece in batch.pieces())


def _rough_bytes(value: Any, depth: int = 4) -> int:
    """From the first and last of its items, if it has many."""
    if (cls := type(value)) in (int, float) or not depth:
        return 8
    if cls is str:
        return len(value)
    if not isinstance(value, tuple | list):
        if not isinstance(items := value if isinstance(value, dict) else getattr(value, "__dict__", 0), dict):
            return sys.getsizeof(value)
        value = list(islice(items.values(), _MOST_ITEMS))
    if len(value) > _MOST_ITEMS:
        return len(value) * _rough_bytes((value[0], value[-1]), depth) // 2
    return sum([_rough_bytes(item, depth - 1) for item in value])


def _take(rows: Iterator[Any], count: int) -> list[Any]:
    """Fewer, if they turn out far wider than those that the count was chosen for."""
    taken: list[Any] = []
    size = 0
    while (wanted := min(_STRIDE, 1 + 4 * len(taken), count - len(taken))) and size < 4 * _PYTHON_BYTES:
        if not (some := list(islice(rows, wanted))):
            break
        taken += some
        size += len(some) * _rough_bytes(some[-1])
    return taken


def encode_all(rows: Iterable[Any], shape: Shape | None = None) -> Iterator[Batch]:
    """Encode a stream. Batches start small and follow the rows' width, so wide rows never pile up."""
    rows = iter(rows)
    count = 16
    while taken := _take(rows, count):
        batch = Batch.of_rows(taken, shape)
        count = max(1, min(_PYTHON_ROWS, count * 8, len(taken) * _PYTHON_BYTES // max(1, batch.nbytes)))
        del taken
        yield batch
