"""From a column of CSV cells to a field's values: by Arrow's casts where they agree with `Spelling`."""

import contextlib
import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from stratoflow.columns import arrays
from stratoflow.formats import strings
from stratoflow.formats.schemas import BadRow, Field
from stratoflow.formats.spelling import Spelling, no_text_form
from stratoflow.immutable import immutable

_DEFAULT = object()  # stands for a field's default, which is made afresh for each row
_NULL_WORDS = ("na", "n/a", "#n/a", "null", "none", "nan", "nil", "-", "\\n")


@immutable
class Cells:
    """How cells are read. `null_values` count as empty, for every field that can be empty."""

    spelling: Spelling
    null_values: tuple[str, ...] = ()

    def convert(self, cells: pa.Array, field: Field) -> pa.Array | list[Any]:
        """A column of the field's shape or, if any cell needs Python, a list."""
        with contextlib.suppress(pa.ArrowInvalid):
            if (column := self._cast(cells, field)) is not None:
                return column
        texts = cells.to_pylist()
        parse = self.parser(field)
        values: dict[str, Any] = dict.fromkeys(texts)
        for text in values:
            try:
                values[text] = parse(text)
            except ValueError as error:
                raise BadRow(texts.index(text), f"{error}{_null_advice(text)}", field.name) from None
        converted = list(map(values.__getitem__, texts))
        if field.default:
            return [field.default() if value is _DEFAULT else value for value in converted]
        return converted

    def parser(self, field: Field) -> Callable[[str], Any]:
        parse = self.spelling.parser(field.type)

        def value_of(text: str) -> Any:
            if parse is None:
                raise ValueError(no_text_form(field.name, field.type))
            if field.type is str:
                return None if field.optional and (not text or text in self.null_values) else text
            if text.strip() and text.strip() not in self.null_values:
                return parse(text)
            if field.optional:
                return None
            if field.default:
                return _DEFAULT
            raise ValueError(
                "the cell has no value. Make the field optional (`| None`), or give it a default"
            )

        return value_of

    def _cast(self, cells: pa.Array, field: Field) -> pa.Array | None:
        if field.type is str and not field.optional:
            return cells
        if field.optional or self.null_values:
            import pyarrow.compute as pc

            absent = pc.is_in(cells, arrays.from_texts(["", *self.null_values]))
            if absent.true_count:
                if not field.optional:
                    return None
                cells = pc.if_else(absent, pa.nulls(1, pa.string())[0], cells)
        spelling = self.spelling
        if field.type is str:
            return cells
        if field.type is bool:
            return arrays.cast(cells, pa.bool_())
        if field.type in (int, float):
            return _numbers(cells, field.type, spelling.point)
        if field.type is datetime.date and spelling.date_format is None:
            return _moments(cells, pa.date32())
        if field.type is datetime.datetime and spelling.datetime_format is None:
            return _moments(cells, pa.timestamp("us"))
        return None


def _null_advice(text: str) -> str:
    if text.strip().lower() not in _NULL_WORDS:
        return ""
    return f". If it stands for no value, pass null_values=[{text.strip()!r}] and make the field optional"


def _numbers(cells: pa.Array, cls: type, point: str) -> pa.Array | None:
    text = np.frombuffer(strings.text_bytes(cells), np.uint8)
    if cls is int:
        return arrays.cast(cells, pa.int64()) if text.max(initial=0) <= ord("9") else None  # it reads 0x1F
    if text.min(initial=255) <= ord("("):  # and nan(1)
        return None
    if point == ".":
        return arrays.cast(cells, pa.float64())
    import pyarrow.compute as pc

    return None if ord(".") in text else pc.replace_substring(cells, point, ".").cast(pa.float64())


def _moments(cells: pa.Array, type_: pa.DataType) -> pa.Array | None:
    import pyarrow.compute as pc

    return None if pc.starts_with(cells, "0000").true_count else cells.cast(type_)  # Python has no year 0
