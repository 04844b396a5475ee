"""A frozen dataclass that is quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which took a fifth of a small job's time. Here
only `__init__` is compiled, and it is the type checker that refuses assignments.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def immutable(cls: type[T], /) -> type[T]: ...
@overload
def immutable(*, eq: bool = True, repr: bool = True) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: Any = None, /, *, eq: bool = True, repr: bool = True) -> Any:
    if cls is None:
        return partial(immutable, eq=eq, repr=repr)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature to put there
    dataclass(cls, eq=False, repr=False)
    methods: dict[str, Callable[..., Any]] = {"__repr__": _repr} if repr else {}
    if eq:
        identity = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))
        methods["__hash__"] = lambda self: hash(identity(self))
        methods["__eq__"] = lambda self, other: (
            type(other) is type(self) and identity(self) == identity(other)
        )
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
