"""Tuples, bags and maps read in SQL, where their text is tidy and has no container inside."""

import re
from collections.abc import Callable
from functools import cache, partial

from stratoflow.functions.pig import casts, lists
from stratoflow.functions.pig.support import kind_of, strict
from stratoflow.functions.pig.types import (
    BYTEARRAY,
    CHARARRAY,
    TEXT,
    BagType,
    MapType,
    Simple,
    TupleType,
    Type,
)
from stratoflow.functions.shared import each, quoted
from stratoflow.plan import expressions as e
from stratoflow.plan.shapes import Kind, ListOf

_VALUE = r"[^\][(){},]*"
_ENTRY = rf"[^\][(){{}},#]+#{_VALUE}"
_TEXTS = ListOf(TEXT, nullable=True)


def _if_utf8(raw: bytes) -> str | None:
    text = raw.decode(errors="ignore")
    return text if len(text.encode()) == len(raw) else None


def _before_mark(entry: str) -> str:
    return entry.partition("#")[0]


def _after_mark(entry: str) -> str | None:
    return entry.partition("#")[2] or None


def _cut(pattern: str, margin: int, separator: str, text: str) -> list[str] | None:
    if text in ("{}", "[]") and re.fullmatch(pattern, text):
        return []
    return text[margin:-margin].split(separator) if re.fullmatch(pattern, text) else None


_IF_UTF8 = strict(
    "text",
    TEXT,
    _if_utf8,
    "CASE WHEN strlen(decode({0}, 'ignore')) = octet_length({0}) THEN decode({0}, 'ignore') END",
)
_KEY = strict("key", TEXT, _before_mark, "split_part({0}, '#', 1)")
_MAPPED = strict("value", TEXT, _after_mark, "nullif({0}[strpos({0}, '#') + 1:], '')")
_FIELDS = strict("fields", _TEXTS, partial(str.split, sep=","), "string_split({0}, ',')")


@cache
def _cutter(pattern: str, margin: int, separator: str) -> e.Function:
    """The pieces between the brackets, or null for a text that does not fit the pattern."""
    pieces = f"string_split({{0}}[{margin + 1}:-{margin + 1}], {quoted(separator)})"
    sql = f"CASE WHEN {{0}} IN ({quoted('{}')}, '[]') THEN [] ELSE {pieces} END"
    sql = f"CASE WHEN regexp_full_match({{0}}, {quoted(pattern)}) THEN {sql} END"
    return strict("pieces", _TEXTS, partial(_cut, pattern, margin, separator), sql)


def _simple(text: e.Expr, type_: Type, zone: str) -> e.Expr:
    if type_ is CHARARRAY or type_ is BYTEARRAY:
        return text if type_ is CHARARRAY else casts.ENCODE(text)
    return casts.parse(text, False, type_, zone, loading=True)


def _tuple(pieces: e.Expr, type_: TupleType, zone: str) -> e.Expr:
    if type_.fields is None:
        return each(pieces, casts.ENCODE)
    fields = enumerate(type_.fields)
    return e.make(*(_simple(lists.item_at(pieces, index), field.type, zone) for index, field in fields))


def _plan(type_: Type, zone: str) -> tuple[e.Function, Callable[[e.Expr], e.Expr]] | None:
    """What cuts a text up, and what makes the value of its pieces."""
    if isinstance(type_, MapType) and isinstance(type_.value, Simple):
        return _cutter(rf"\[({_ENTRY}(,{_ENTRY})*)?\]", 1, ","), lambda pieces: lists.as_map(
            each(pieces, lambda entry: e.make(_KEY(entry), _simple(_MAPPED(entry), type_.value, zone)))
        )
    if not isinstance(type_, TupleType | BagType) or not all(
        isinstance(f.type, Simple) for f in type_.fields or ()
    ):
        return None
    row = (
        rf"\({_VALUE}(,{_VALUE})*\)"
        if type_.fields is None
        else rf"\({','.join([_VALUE] * len(type_.fields))}\)"
    )
    if isinstance(type_, TupleType):
        return _cutter(row, 1, ","), lambda pieces: _tuple(pieces, type_, zone)
    return _cutter(rf"\{{({row}(,{row})*)?\}}", 2, "),("), lambda pieces: each(
        pieces, lambda piece: _tuple(_FIELDS(piece), type_.item, zone)
    )


def parse_container(text: e.Expr, type_: Type, zone: str) -> e.Expr:
    """A loader's text, as bytes or a string, as a tuple, bag or map."""
    is_raw = kind_of(text) is Kind.BYTES
    if isinstance(text, e.Literal) or (plan := _plan(type_, zone)) is None:
        return casts.parse(text, is_raw, type_, zone, loading=True)
    cutter, build = plan
    pieces = cutter(_IF_UTF8(text) if is_raw else text)
    # Either branch may be computed for every row, so each gets null where it is not wanted.
    untidy = casts.parse(e.If(e.IsNull(pieces), text, e.NULL), is_raw, type_, zone, loading=True)
    return e.If(e.IsNull(pieces), untidy, build(pieces))
