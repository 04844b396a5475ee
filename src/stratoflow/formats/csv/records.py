"""CSV records by Python's own parser: the definition that the fast path is held to."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from stratoflow.formats.files.blocks import LONGEST_RECORD


class Record(NamedTuple):
    line: int  # how many lines of the text come before it
    end: int  # how many characters, up to its end
    cells: list[str]


class BadQuote(Exception):
    """Its argument is the line, counted as in `Record`, on which the record starts."""


def records(text: str, delimiter: str, *, strict: bool = True, spaced: bool = False) -> Iterator[Record]:
    """All but the blank rows: those that hold only separators and spaces."""
    if csv.field_size_limit() < LONGEST_RECORD:
        csv.field_size_limit(LONGEST_RECORD)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=spaced)
    filler = delimiter + " \t\r\n"
    line = start = 0
    try:
        for cells in reader:
            end = lines.tell()
            if text[start] not in filler or text[start:end].strip(filler):
                yield Record(line, end, cells)
            line, start = reader.line_num, end
    except csv.Error:
        raise BadQuote(line) from None
