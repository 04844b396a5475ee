"""Shorter sort keys in the same order, for rows that are all at hand.

DuckDB is about twice as quick with a key that fits in 24 bytes, and with one whose first bytes differ.
Numbers seldom use their whole range, and identifiers, dates and paths often start alike.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq

import pyarrow as pa

from stratoflow.columns import arrays
from stratoflow.columns.batches import Batch

_QUICK_BYTES = 24
_LEAST_ROWS = 1 << 15
_LONGEST_TEXT = 64  # on average; a shortened key is carried beside the text, and no longer stands for it


def narrowed(keys: Sequence[str], batches: Sequence[Batch]) -> list[str]:
    """`keys` is SQL over the batches' columns, and ends with the row's position."""
    columns = [_column(key, batches) for key in keys]
    rows = sum(map(len, batches))
    if rows < _LEAST_ROWS:
        return list(keys)
    # Each key has a byte more for NULL, and the position will need only four.
    width = sum(1 + (8 if column is None else column.nbytes / rows) for column in columns) - 4
    kept = len(keys) - 1 if width <= _QUICK_BYTES else 0
    return [*keys[:kept], *map(_narrowed, keys[kept:], columns[kept:])]


def _column(key: str, batches: Sequence[Batch]) -> pa.ChunkedArray | None:
    plain = re.fullmatch(r"c(\d+)", key)
    return pa.chunked_array([batch.data.column(int(plain[1])) for batch in batches]) if plain else None


def _narrowed(key: str, column: pa.ChunkedArray | None) -> str:
    if column is None or column.type not in (pa.int64(), pa.string(), pa.binary()):
        return key
    if column.nbytes > _LONGEST_TEXT * len(column) or column.null_count == len(column):
        return key
    least, greatest = (bound.as_py() for bound in arrays.compute("min_max", column).values())
    if column.type == pa.int64():
        if greatest - least >= 1 << 32:
            return key
        return f"({key} - '{least}'::BIGINT)::UINTEGER"
    shared = sum(takewhile(bool, map(eq, least, greatest)))
    if not shared:
        return key
    return f"substr({key}, {shared + 1})" if column.type == pa.string() else f"{key}[{shared + 1}:]"
