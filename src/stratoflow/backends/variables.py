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
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from stratoflow import shipping
from stratoflow.plan.steps import Captured

# Whose instances are values. Others, such as a random generator or a client, belong to their process.
_VALUE_MODULES = {
    *("__main__", "argparse", "builtins", "collections", "configparser", "datetime", "decimal", "fractions"),
    *("numpy", "pandas", "pathlib", "re", "types", "uuid", "zoneinfo"),
}
_CODE = type, ModuleType, FunctionType, BuiltinFunctionType


@cache
def _installed() -> tuple[str, ...]:
    folders = {sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()}
    return tuple(f"{folder}/" for folder in folders)


def is_own(name: str, path: object) -> bool:
    """Whether a module is the program's, and not one that a package manager installed."""
    ours = name.partition(".")[0] == "stratoflow"
    return isinstance(path, str) and bool(path) and not ours and not path.startswith(_installed())


def _own_module(name: object) -> ModuleType | None:
    module = sys.modules.get(str(name))
    return module if name != "__main__" and is_own(str(name), getattr(module, "__file__", None)) else None


@lru_cache(maxsize=4096)
def _names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and attributes that it mentions, and those that it assigns."""
    stores = (each for each in dis.get_instructions(code) if each.opname in ("STORE_GLOBAL", "STORE_ATTR"))
    mentioned, assigned = frozenset(code.co_names), frozenset(each.argval for each in stores)
    for inner in (_names(each) for each in code.co_consts if isinstance(each, CodeType)):
        mentioned, assigned = mentioned | inner[0], assigned | inner[1]
    return mentioned, assigned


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
            members = (x for x in vars(value).values() if callable(x) or hasattr(x, "__get__"))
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
        module = type(value).__module__
        known = module.partition(".")[0] in _VALUE_MODULES and not module.startswith("numpy.random")
        if not (known or isinstance(value, _CODE) or _own_module(module)):
            raise pickle.PicklingError
        return super().reducer_override(value)


def _pickled(value: object) -> bytes | None:
    if isinstance(value, _CODE) or hasattr(type(value), "__get__") or hasattr(value, "__wrapped__"):
        return None
    try:
        _ValuePickler(file := io.BytesIO()).dump(value)
    except Exception:
        return None
    return file.getvalue()


def snapshot(work: bytes, classes: set[type]) -> bytes:
    """The variables that a sealed stage may read. Its classes are recorded afresh too, as they are now.

    `classes` has those of the job's earlier stages, whose instances may be among the rows, and gains these.
    """
    reach, found = _Reach(), []
    for owner, name, value in reach.variables(shipping.unseal(work), *classes, *shipping.stored_classes()):
        if (pickled := _pickled(value)) is not None:
            found.append((shipping.dumps(owner), name, pickled))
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
            if name not in vars(owner) or _pickled(vars(owner)[name]) != pickled:
                setattr(owner, name, pickle.loads(pickled))
