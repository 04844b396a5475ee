"""Shapes: how a Python value lies in columns.

A shape is exact: `INT` holds `int` and never `bool`, and a tuple is never a list. What fits nothing
else is `ANY`, one pickle a value. Equal shapes are one object.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, reduce
from typing import TypeAlias

from stratoflow.immutable import immutable
from stratoflow.plan.interning import Interned
from stratoflow.shipping import encoding_of


class Kind(enum.Enum):
    NONE = "None"  # takes no column, so a pruned field has this kind too
    BOOL = "bool"
    INT = "int"  # 64 bits
    WIDE = "wide int"  # 38 digits: a sum of INTs
    FLOAT = "float"
    STR = "str"
    BYTES = "bytes"
    DATE = "date"
    DATETIME = "datetime"  # naive
    ANY = "any"
    UNKNOWN = "?"  # learned when a Python function has run


@immutable(eq=False)
class Scalar(Interned):
    kind: Kind
    nullable: bool = False

    @property
    def known(self) -> bool:
        return self.kind is not Kind.UNKNOWN

    @property
    def width(self) -> int:
        return 0 if self.kind is Kind.NONE else 1

    def __str__(self) -> str:
        plain = not self.nullable or self.kind in (Kind.NONE, Kind.ANY, Kind.UNKNOWN)
        return self.kind.value if plain else f"{self.kind.value}?"


@immutable(eq=False)
class Struct(Interned):
    """A tuple, or with `names` a dict, NamedTuple or dataclass. Its items lie side by side.

    A nullable struct starts with a column that is true or NULL; where it is NULL, so are the rest.
    """

    items: tuple[Shape, ...]
    names: tuple[str, ...] | None = None
    cls: type = tuple
    nullable: bool = False

    @cached_property
    def known(self) -> bool:
        return all(item.known for item in self.items)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The first column of each item, then the width."""
        offsets = [int(self.nullable)]
        for item in self.items:
            offsets.append(offsets[-1] + item.width)
        return tuple(offsets)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    @property
    def width(self) -> int:
        return self.offsets[-1]

    def __str__(self) -> str:
        if self.names is None:
            text = f"({', '.join(map(str, self.items))})"
        else:
            fields = ", ".join(f"{name}: {item}" for name, item in zip(self.names, self.items, strict=True))
            text = f"{{{fields}}}" if self.cls is dict else f"{self.cls.__name__}({fields})"
        return f"{text}?" if self.nullable else text


@immutable(eq=False)
class ListOf(Interned):
    item: Shape
    nullable: bool = False

    @property
    def known(self) -> bool:
        return self.item.known

    @property
    def width(self) -> int:
        return 1

    def __str__(self) -> str:
        return f"[{self.item}]?" if self.nullable else f"[{self.item}]"


Shape: TypeAlias = Scalar | Struct | ListOf

NONE = Scalar(Kind.NONE, nullable=True)
BOOL = Scalar(Kind.BOOL)
INT = Scalar(Kind.INT)
WIDE = Scalar(Kind.WIDE)
FLOAT = Scalar(Kind.FLOAT)
STR = Scalar(Kind.STR)
BYTES = Scalar(Kind.BYTES)
DATE = Scalar(Kind.DATE)
DATETIME = Scalar(Kind.DATETIME)
ANY = Scalar(Kind.ANY, nullable=True)
UNKNOWN = Scalar(Kind.UNKNOWN, nullable=True)


def tuple_of(*items: Shape) -> Struct:
    return Struct(items)


def is_pair(shape: Shape) -> bool:
    return isinstance(shape, Struct) and shape.cls is tuple and len(shape.items) == 2 and not shape.nullable


def optional(shape: Shape) -> Shape:
    return shape if shape.nullable else replace(shape, nullable=True)


def required(shape: Shape) -> Shape:
    """The shape of the values that are not None."""
    return replace(shape, nullable=False) if shape.nullable and shape not in (NONE, ANY, UNKNOWN) else shape


def same_layout(left: Struct, right: Struct) -> bool:
    return left.cls is right.cls and left.names == right.names and len(left.items) == len(right.items)


def widen(left: Shape, right: Shape) -> Shape:
    """The narrowest shape that holds the values of both, unchanged."""
    if left == right:
        return left
    if UNKNOWN in (left, right):
        return UNKNOWN
    if NONE in (left, right):
        return optional(right if left == NONE else left)
    nullable = left.nullable or right.nullable
    match left, right:
        case Scalar(), Scalar() if left.kind is right.kind:
            return Scalar(left.kind, nullable)
        case ListOf(), ListOf():
            return ListOf(widen(left.item, right.item), nullable)
        case Struct(), Struct() if same_layout(left, right):
            return replace(left, items=tuple(map(widen, left.items, right.items)), nullable=nullable)
    return ANY


def widen_all(shapes: Iterable[Shape]) -> Shape:
    return reduce(widen, list(dict.fromkeys(shapes)) or [NONE])


def refine(declared: Shape, learned: Shape) -> Shape:
    """`declared`, with its unknown parts as they turned out. No rows at all are learned as NONE."""
    if declared.known:
        return declared
    if isinstance(declared, Struct) and learned == NONE:
        return replace(declared, items=tuple(refine(item, NONE) for item in declared.items))
    if isinstance(declared, Struct) and isinstance(learned, Struct):
        return replace(declared, items=tuple(map(refine, declared.items, learned.items)))
    return learned


def record_fields(cls: type) -> tuple[str, ...] | None:
    """The fields of a NamedTuple or dataclass whose instances can be rebuilt from them alone."""
    if encoding_of(cls):
        return None
    if issubclass(cls, tuple):
        return getattr(cls, "_fields", None) if not cls.__dictoffset__ else None
    if not dataclasses.is_dataclass(cls) or not all(map(dataclasses.is_dataclass, cls.__mro__[:-1])):
        return None
    hooks = ("__new__", "__reduce__", "__reduce_ex__", "__getattribute__")
    if any(getattr(cls, hook) is not getattr(object, hook) for hook in hooks):
        return None
    return tuple(field.name for field in dataclasses.fields(cls))
