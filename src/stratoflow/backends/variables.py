"""The variables of the program's own modules and classes, as workers must see them.

What can be imported is pickled by name, so a worker would get `settings.LIMIT` as the file has it, while a
task in the driver gets what the program has since put there. So the driver sends the values that a stage's
functions may read.
"""

from __future__ import annotations

import dis
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stratoflow import shipping
from stratoflow.errors import ShippingError
from stratoflow.plan.steps import Captured

# Whose instances pickle, but belong to their process: copies of a generator would all give the same numbers.
_PER_PROCESS = ("_io.", "itertools.", "numpy.random.", "random.")
_CODE = type, ModuleType, FunctionType, BuiltinFunctionType


@cache
def _installed() -> tuple[str, ...]:
    folders = {sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()}
    return tuple(f"{folder}/" for folder in folders)


def is_own(name: str, path: object) -> bool:
    """Whether a module is the program's, and not one that a package manager installed."""
    if not isinstance(path, str) or not path or name.partition(".")[0] == "stratoflow":
        return False
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.split("/"))
    return not is_packaged and not path.startswith(_installed())


def _own_module(name: object) -> ModuleType | None:
    module = sys.modules.get(str(name))
    return module if name != "__main__" and is_own(str(name), getattr(module, "__file__", None)) else None


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and attributes that it mentions, and those that it assigns."""
    mentioned = frozenset(code.co_names)
    assigned = frozenset(
        store.argval
        for before, store in pairwise(x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG")
        if store.opname == "STORE_GLOBAL" or (store.opname == "STORE_ATTR" and _is_shared(before, mentioned))
    )
    for inner in (_names(each) for each in code.co_consts if isinstance(each, CodeType)):
        mentioned, assigned = mentioned | inner[0], assigned | inner[1]
    return mentioned, assigned


def _is_shared(load: dis.Instruction, mentioned: frozenset[str]) -> bool:
    """Whether it may give a module or a class, and not `self` or a record."""
    name = load.argval[-1] if isinstance(load.argval, tuple) else load.argval  # two loads may be fused
    return load.opname == "CALL" or name in mentioned or name in ("cls", "__class__")


class _Nowhere:
    def write(self, data: bytes) -> None:
        pass


class _Reach(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles only to meet all the code that a value leads to."""

    def __init__(self) -> None:
        super().__init__(_Nowhere())
        self.owners: dict[type | ModuleType, None] = {}
        self.copied: list[type] = []  # the classes that cannot be imported
        self.mentioned: set[str] = set()
        self.assigned: set[str] = set()
        self._pending: list[object] = []

    def variables(self, *starts: object) -> Iterator[tuple[type | ModuleType, str, object]]:
        found: dict[tuple[type | ModuleType, str], object] = {}
        self._pending += starts
        while self._pending:
            while self._pending:
                with suppress(Exception):
                    self.dump(self._pending.pop())
            for owner in self.owners:
                for name in self.mentioned.intersection(vars(owner)):
                    if (owner, name) not in found and not name.startswith("__"):
                        self._pending.append(found.setdefault((owner, name), vars(owner)[name]))
        # What the functions assign, such as a flag beside a lazily made connection, is each process's own.
        return ((*place, value) for place, value in found.items() if place[1] not in self.assigned)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Captured):
            with suppress(Exception):
                self._pending.append(value.value)
            return tuple, ()
        if isinstance(value, FunctionType):
            self._note_function(value)
        elif isinstance(value, ModuleType):
            self._note_module(value.__name__)
            return tuple, ()
        elif isinstance(value, type) and not shipping.is_importable(value):
            self.copied.append(value)
        elif isinstance(value, type) and _own_module(value.__module__):
            self.owners[value] = None
            # A class's own methods, such as its setters, are met only if something names them.
            members = (x for x in vars(value).values() if callable(x) or hasattr(x, "__get__"))
            members = (x for x in members if not isinstance(x, classmethod | staticmethod))
            self._pending += [*value.__bases__, *members]
        elif callable(value) and hasattr(value, "__wrapped__"):
            self._pending.append(value.__wrapped__)
        return super().reducer_override(value)

    def _note_module(self, name: object) -> bool:
        if module := _own_module(name):
            self.owners[module] = None
        return module is not None

    def _note_function(self, function: FunctionType) -> None:
        if self._note_module(name := function.__globals__.get("__name__")) or name == "__main__":
            mentioned, assigned = _names(function.__code__)
            for each in mentioned:  # it may import them as it runs
                self._note_module(each)
            self.mentioned |= mentioned
            self.assigned |= assigned
            self._pending.append(function.__defaults__)
            for cell in function.__closure__ or ():
                with suppress(ValueError):
                    self._pending.append(cell.cell_contents)
        elif hasattr(function, "__wrapped__"):
            self._pending.append(function.__wrapped__)


class _ValuePickler(shipping.Pickler):
    def reducer_override(self, value: object) -> Any:
        if f"{type(value).__module__}.".startswith(_PER_PROCESS):
            raise pickle.PicklingError
        return super().reducer_override(value)


class _Unsent:
    """In a worker, in place of what the program made for itself and cannot send."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise ShippingError(
            f"the variable {self._name!r} was set by the program, and its value cannot be sent to a worker. "
            "Create it inside the function instead, or in a DoFn's initialize"
        )


def _pickled(value: object) -> bytes:
    """Empty if it cannot be sent."""
    try:
        _ValuePickler(file := io.BytesIO()).dump(value)
    except Exception:
        return b""
    return file.getvalue()


def _is_defined_in(owner: type | ModuleType, name: str, value: Any) -> bool:
    """Whether it is code that importing the owner gives, unlike a function that the program chose."""
    is_named_class = isinstance(value, type) and shipping.is_importable(value)
    if isinstance(owner, ModuleType) and (
        isinstance(value, FunctionType | BuiltinFunctionType) or is_named_class
    ):
        return (value.__module__, value.__qualname__) == (owner.__name__, name)
    return isinstance(value, _CODE) or hasattr(type(value), "__get__") or hasattr(value, "__wrapped__")


def snapshot(work: bytes, classes: set[type]) -> bytes:
    """The variables that a sealed stage may read. Its classes are recorded afresh too, as they are now.

    `classes` has those of the job's earlier stages, whose instances may be among the rows, and gains these.
    """
    reach, found = _Reach(), []
    for owner, name, value in reach.variables(shipping.unseal(work), *classes, *shipping.stored_classes()):
        if not _is_defined_in(owner, name, value):
            found.append((shipping.dumps(owner), name, _pickled(value)))
    classes.update(each for each in (*reach.copied, *reach.owners) if isinstance(each, type))
    for cls in reach.copied:
        with suppress(Exception):  # it was recorded before, when it could be
            shipping.dumps(cls, redefine=True)
    return pickle.dumps(sorted(found))


def adopt(variables: bytes) -> None:
    """In a worker. A value that is the same here stays, since other code may hold it by identity."""
    for pickled_owner, name, pickled in pickle.loads(variables):
        with suppress(Exception):  # a module that cannot be imported is reported by the step that needs it
            owner = pickle.loads(pickled_owner)
            own = vars(owner).get(name)
            if not pickled and own is None:
                setattr(owner, name, _Unsent(name))
            elif pickled and (name not in vars(owner) or _pickled(own) != pickled):
                sent = pickle.loads(pickled)
                if not isinstance(own, FunctionType) or own.__code__ != getattr(sent, "__code__", None):
                    setattr(owner, name, sent)
