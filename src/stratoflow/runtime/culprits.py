"""Finds what keeps a function or value from being pickled."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from stratoflow import shipping
from stratoflow.composing import Formula
from stratoflow.errors import shorten
from stratoflow.lifecycle import Stateful
from stratoflow.records import Emitting


def unshippable_part(value: object) -> str:
    """As it appears in a message."""
    path, culprit = _unshippable(value)
    return f"the variable {'.'.join(path)!r}, which holds {shorten(culprit)}" if path else shorten(culprit)


def _unshippable(value: object) -> tuple[list[str], object]:
    """The names that lead from a value to the part of it that cannot be pickled."""
    path: list[str] = []
    seen = {id(value)}
    while found := next(
        (x for x in _parts(value) if id(x[1]) not in seen and not shipping.can_ship(x[1])), None
    ):
        name, value = found
        path += [name] if name else []
        seen.add(id(value))
    return path, value


def _parts(value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, FunctionType):
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):
                yield name, cell.cell_contents
        yield from (
            (name, value.__globals__[name]) for name in _names(value.__code__) if name in value.__globals__
        )
        yield from ((name, each.default) for name, each in inspect.signature(value).parameters.items())
    elif isinstance(value, MethodType):
        yield "self", value.__self__
    elif isinstance(value, partial):
        yield "func", value.func
        yield from ((f"args[{index}]", argument) for index, argument in enumerate(value.args))
        yield from value.keywords.items()
    elif isinstance(value, type):
        yield from (("" if isinstance(x, FunctionType) else name, x) for name, x in _own_members(value))
        yield from (("", base) for base in value.__bases__)
    elif isinstance(value, tuple | list):
        yield from (("", item) for item in value)
    elif isinstance(value, Formula):
        yield from (("", part) for part in value.parts.values())
    elif isinstance(value, Stateful | Emitting) and type(value).__module__.startswith("stratoflow."):
        yield from (("", part) for part in vars(value).values())
    elif not type(value).__module__.startswith("stratoflow."):
        yield from getattr(value, "__dict__", {}).items()
        yield "", type(value)


def _own_members(cls: type) -> Iterator[tuple[str, object]]:
    """Without the bookkeeping that Python and `abc` keep in a class, which is never pickled."""
    for name, member in vars(cls).items():
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
            yield name, member


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
