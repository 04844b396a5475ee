"""Folders named `column=value`, as Hive, Spark and DuckDB write them."""

import enum
import re
from collections.abc import Iterable
from typing import Any, TypeAlias
from urllib.parse import unquote

Folders: TypeAlias = tuple[tuple[str, str | None], ...]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNSAFE = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def values_in(names: Iterable[str]) -> Folders:
    pairs = (name.partition("=") for name in names)
    return tuple(
        (unquote(column), None if text == _NULL else unquote(text))
        for column, sign, text in pairs
        if column and sign
    )


def folder_name(column: str, value: Any) -> str:
    text = _NULL if value is None else _escaped(str(value.value if isinstance(value, enum.Enum) else value))
    if value is not None and text == _NULL:
        text = "%5F" + text[1:]
    # A name that starts with _ or . would hide the folder from readers.
    return re.sub(r"^[_.]", _percent, _escaped(column)) + "=" + text


def _escaped(text: str) -> str:
    return _UNSAFE.sub(_percent, text)


def _percent(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"
