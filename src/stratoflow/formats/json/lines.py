"""JSON lines, a block at a time."""

import contextlib
import json
from itertools import filterfalse
from typing import Any

import msgspec.json

from stratoflow.errors import shorten
from stratoflow.formats.files.blocks import Block
from stratoflow.formats.json.nesting import TOO_DEEP, is_too_deep
from stratoflow.formats.records import DEEPEST

SPACE = " \t\r\n"
_ADVICE = "Each line must be one JSON value, or the file one array"


def values_of(block: Block, decoder: json.JSONDecoder) -> list[Any]:
    """The value of each line that is not blank, as `decoder` reads it.

    msgspec is much quicker, and gives the same values or refuses (NaN, 1e999, a lone surrogate).
    """
    lines = list(filterfalse(str.isspace, filter(None, block.text().split("\n"))))
    if max(map(len, lines), default=0) <= 2 * DEEPEST or not any(map(is_too_deep, lines)):
        hook = None if decoder.parse_float is float else decoder.parse_float
        with contextlib.suppress(ValueError, RecursionError):
            return list(map(msgspec.json.Decoder(float_hook=hook).decode, lines))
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
