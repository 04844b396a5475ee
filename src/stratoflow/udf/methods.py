"""The attributes and methods of strings, dicts, dates and durations."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from stratoflow.functions.python import dates, text
from stratoflow.functions.python.comparisons import COMPARE
from stratoflow.functions.shared import each, new_item
from stratoflow.plan import expressions as e
from stratoflow.plan.expressions import NULL, Expr
from stratoflow.plan.shapes import NONE, STR, Struct
from stratoflow.udf import containers, formatting
from stratoflow.udf.operators import arithmetic
from stratoflow.udf.values import (
    Duration,
    Known,
    Routine,
    Stream,
    Unliftable,
    Value,
    as_expr,
    branch,
    call,
    constant,
    constant_of,
    describe,
    disjunction,
    literal,
    operand,
    unsupported,
)

_WIDEST_PADDING = 1000
_FIRST_SURROGATE = 0xD800
_signature = cache(inspect.signature)


def invoke(name: str, handler: Callable[..., Value], arguments: list[Any], named: dict[str, Value]) -> Value:
    """Call a handler, whose parameters are those of the builtin that it stands for, or fewer."""
    try:
        _signature(handler).bind(*arguments, **named)
    except TypeError:
        raise Unliftable(f"a call to {name} with these arguments") from None
    return handler(*arguments, **named)


def _bound(name: str, handler: Callable[..., Value], *first: Any) -> Routine:
    return Routine(lambda arguments, named: invoke(name, handler, [*first, *arguments], named))


def _string(value: Value) -> Expr:
    expr = operand(value)
    if expr.shape != STR:
        raise unsupported("a string method", value)
    return expr


def _fixed(value: Value, cls: type, what: str) -> Any:
    held = constant_of(value, what)
    if type(held) is not cls:
        raise unsupported(what, value)
    return held


def _plain_method(name: str, string: Expr, /, *arguments: Value) -> Value:
    if name in ("startswith", "endswith") and len(arguments) == 1:
        options = as_expr(arguments[0])
        if isinstance(options, e.Make) and options.cls is tuple:
            return disjunction([call(text.METHODS[name, 2], string, _string(part)) for part in options.items])
    if name in text.TESTS and not arguments:
        return call(text.character_test(name), string)
    if (function := text.METHODS.get((name, len(arguments) + 1))) is None:
        raise Unliftable(f"a call to str.{name}")
    if name.endswith("strip") and arguments and as_expr(arguments[0]).shape.nullable:
        raise Unliftable(f"a call to str.{name} with characters that may be None")
    return call(function, string, *map(_string, arguments))


def _separator(value: Value) -> str:
    if not (separator := _fixed(value, str, "a separator")):
        raise Unliftable("an empty separator")
    return str(separator)


def _split(string: Expr, /, sep: Value = NULL, maxsplit: Value | None = None) -> Value:
    most = -1 if maxsplit is None else _fixed(maxsplit, int, "maxsplit")
    if as_expr(sep).shape == NONE and most < 0:
        pieces = call(text.PIECES, string)
        piece = new_item(pieces)
        return e.Each(pieces, piece, piece, COMPARE["!="](piece, literal("")))
    separator = _separator(sep)
    parts = call(text.SPLIT, string, literal(separator))
    if most < 0:
        return parts
    rest = call(text.join_with(separator), _slice(parts, most, None))
    too_many = call(COMPARE[">"], containers.length(parts), literal(most))
    return branch(too_many, containers.concatenate([_slice(parts, None, most), [rest]]), parts)


def _rsplit(string: Expr, /, sep: Value, maxsplit: Value) -> Value:
    separator, most = _separator(sep), _fixed(maxsplit, int, "maxsplit")
    if len(separator) > 1 or most < 1:  # a longer separator may overlap itself
        raise Unliftable("a call to str.rsplit with these arguments")
    parts = call(text.SPLIT, string, literal(separator))
    rest = call(text.join_with(separator), _slice(parts, None, -most))
    too_many = call(COMPARE[">"], containers.length(parts), literal(most))
    return branch(too_many, containers.concatenate([[rest], _slice(parts, -most, None)]), parts)


def _translate(string: Expr, table: Value, /) -> Value:
    entries = _fixed(table, dict, "a translation table")
    codes = [*entries, *(code for code in entries.values() if code is not None)]
    if not all(type(code) is int and 0 <= code < _FIRST_SURROGATE for code in codes):
        raise Unliftable("a translation table that does not map characters to characters")
    return call(text.translation(entries), string)


def _slice(items: Expr, start: int | Expr | None, stop: int | Expr | None) -> Expr:
    first, last = (bound if isinstance(bound, Expr) else literal(bound) for bound in (start, stop))
    return as_expr(containers.slice_of(items, first, last, NULL))


def _partition(string: Expr, sep: Value, /) -> Value:
    separator = _separator(sep)
    start = call(text.METHODS["find", 2], string, literal(separator))
    after = _slice(string, arithmetic("+", start, literal(len(separator))), None)
    found = e.make(_slice(string, None, start), literal(separator), after)
    return branch(call(COMPARE[">="], start, literal(0)), found, e.make(string, literal(""), literal("")))


def _join(separator: Expr, iterable: Value, /) -> Value:
    items = containers.items_of(iterable)
    if isinstance(items, Expr):
        return call(text.join_with(_fixed(separator, str, "a separator")), each(items, _string))
    return formatting.concatenate([part for item in items for part in (separator, _string(item))][1:])


def _format(template: Expr, /, *positional: Value, **named: Value) -> Value:
    return formatting.format_method(_fixed(template, str, "a format"), positional, named)


def _width(value: Value) -> Expr:
    if not 0 <= _fixed(value, int, "a width") <= _WIDEST_PADDING:
        raise Unliftable("a very large width")
    return as_expr(value)


def _zfill(string: Expr, width: Value, /) -> Value:
    return call(text.ZFILL, string, _width(width))


def _justify(function: e.Function, string: Expr, width: Value, fill: Value | None = None, /) -> Value:
    character = " " if fill is None else _fixed(fill, str, "a fill character")
    if len(character) != 1:
        raise Unliftable("a fill of several characters")
    return call(function, string, _width(width), literal(character))


_STRING_METHODS: dict[str, Callable[..., Value]] = {
    "split": _split,
    "rsplit": _rsplit,
    "translate": _translate,
    "partition": _partition,
    "join": _join,
    "format": _format,
    "zfill": _zfill,
    "ljust": partial(_justify, text.LJUST),
    "rjust": partial(_justify, text.RJUST),
}


def _get(mapping: Value, key: Value, default: Value = NULL, /) -> Value:
    if isinstance(mapping, Known):
        return containers.look_up(mapping.value, key, default)
    return _unless_none(mapping, containers.entries_of(mapping).get(_fixed(key, str, "a dict key")), default)


def _unless_none(mapping: Value, entry: Value | None, default: Value) -> Value:
    if entry is None and as_expr(mapping).shape.nullable:  # the default alone would not fail on None
        raise Unliftable("a missing key of a dict that may be None")
    return default if entry is None else entry


def _view(name: str, mapping: Value, /) -> Value:
    if isinstance(mapping, Known):
        return Stream(containers.items_of(constant(list(getattr(mapping.value, name)()))))
    entries = containers.entries_of(mapping)
    if name == "items":
        return Stream([e.make(literal(key), as_expr(value)) for key, value in entries.items()])
    return Stream(list(entries.values()) if name == "values" else containers.items_of(mapping))


def _copy(mapping: Value, /) -> Value:
    return operand(mapping)


_DICT_METHODS: dict[str, Callable[..., Value]] = {
    "get": _get,
    "copy": _copy,
    **{name: partial(_view, name) for name in ("keys", "values", "items")},
}


def _strftime(moment: Expr, /, format: Value) -> Value:
    return formatting.strftime(moment, constant_of(format, "a date format"))


def _apply(function: e.Function, argument: Expr, /) -> Value:
    return call(function, argument)


def _total_seconds(microseconds: Expr, /) -> Value:
    return arithmetic("/", microseconds, literal(10**6))


def builtin_attribute(value: Value, name: str) -> Value:
    """An attribute of a value whose type is one of Python's own."""
    label = f"{describe(value)}.{name}"
    if isinstance(value, Duration):
        if name == "total_seconds":
            return _bound(label, _total_seconds, value.microseconds)
        if name == "days":
            return arithmetic("//", value.microseconds, literal(dates.DAY))
        if name == "seconds":
            return arithmetic("//", arithmetic("%", value.microseconds, literal(dates.DAY)), literal(10**6))
        raise Unliftable(label)
    if isinstance(value, Known):
        if type(value.value) is dict and name in _DICT_METHODS:
            return _bound(label, _DICT_METHODS[name], value)
        raise Unliftable(label)
    expr = operand(value)
    shape = expr.shape
    if isinstance(shape, Struct) and shape.cls is dict and name in _DICT_METHODS:
        return _bound(label, _DICT_METHODS[name], value)
    if shape == STR:
        if name in _STRING_METHODS:
            return _bound(label, _STRING_METHODS[name], expr)
        return _bound(label, _plain_method, name, expr)
    if shape in dates.FIELDS:
        if name in dates.FIELDS[shape]:
            return call(dates.FIELDS[shape][name], expr)
        if name in dates.METHODS[shape]:
            return _bound(label, _apply, dates.METHODS[shape][name], expr)
        if name == "strftime":
            return _bound(label, _strftime, expr)
    raise Unliftable(f"the attribute {name} of {describe(value)}")
