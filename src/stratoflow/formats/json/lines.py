"""JSON lines, a block at a time."""

import contextlib
import json
import os
from typing import Any

from stratoflow.errors import shorten
from stratoflow.formats.files.blocks import Block
from stratoflow.formats.json.nesting import TOO_DEEP, is_too_deep
from stratoflow.formats.records import DEEPEST

SPACE = " \t\r\n"
_MARK = int.from_bytes(os.urandom(7))
_ADVICE = "Each line must be one JSON value, or the file one array"


def values_of(block: Block, decoder: json.JSONDecoder) -> list[Any]:
    """The value of each line that is not blank.

    One call to the parser is several times quicker than a call a line. So the lines become one array, with
    a number that no file can know between them: if it comes back as every other item, each line was
    exactly one value.
    """
    lines = [line for line in block.text().split("\n") if line and not line.isspace()]
    if max(map(len, lines), default=0) <= DEEPEST or not any(map(is_too_deep, lines)):
        with contextlib.suppress(ValueError, RecursionError):
            items = decoder.decode("[" + f"\n,{_MARK},".join(lines) + "]")
            if len(items) == 2 * len(lines) - 1 and items[1::2].count(_MARK) == len(lines) - 1:
                return list(items[::2])
    return [_value_of(block, number, line, decoder) for number, line in numbered_lines(block)]


def numbered_lines(block: Block) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(block.text().split("\n")) if line.strip()]


def _value_of(block: Block, number: int, line: str, decoder: json.JSONDecoder) -> Any:
    if is_too_deep(line):
        raise block.error(number, TOO_DEEP)
    try:
        return decoder.decode(line)
    except json.JSONDecodeError as error:
        problem = f"{shorten(line.strip(SPACE))} is not valid JSON: {error.msg}. {_ADVICE}"
        raise block.error(number, problem, error.pos + 1) from None
    except ValueError as error:  # an integer of thousands of digits
        raise block.error(number, str(error)) from None
