"""Pickling for functions and values that cross processes.

cloudpickle embeds a class from `__main__` or a function body in every pickle that mentions it, which
costs 4 KB and 0.4 ms a value. Here such a class is pickled as a token, and a table of the classes
travels once with each message.
"""

import io
import marshal
import os
import pickle
import sys
import weakref
from collections.abc import Iterable
from types import CodeType
from typing import Any

import cloudpickle

_tokens: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()
_classes: dict[bytes, type] = {}
_definitions: dict[bytes, bytes] = {}


def _importable(cls: type) -> bool:
    if cls.__module__ == "builtins":
        return True
    by_value = cloudpickle.list_registry_pickle_by_value()
    if cls.__module__ == "__main__" or cls.__module__.partition(".")[0] in by_value:
        return False
    found: object = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is cls


def _token(cls: type) -> bytes:
    token = _tokens.setdefault(cls, os.urandom(8))
    _classes[token] = cls
    return token


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file name from code, and the lifter and error messages need it."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


class _DefinitionPickler(_CodePickler):
    """Pickles classes by value, and notes which."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.met: dict[bytes, type] = {}

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type) and not _importable(value):
            self.met[_token(value)] = value
        return super().reducer_override(value)


def _define(cls: type) -> None:
    file = io.BytesIO()
    pickler = _DefinitionPickler(file)
    pickler.dump(cls)
    pickler.dump(dict(pickler.met))
    definition = file.getvalue()
    _definitions.update(dict.fromkeys(pickler.met, definition))


def _class_of(token: bytes) -> type:
    if token not in _classes:
        unpickler = pickle.Unpickler(io.BytesIO(_definitions[token]))
        unpickler.load()
        for other, cls in unpickler.load().items():
            _classes.setdefault(other, cls)
            _tokens.setdefault(cls, other)
    return _classes[token]


class _Pickler(_CodePickler):
    def __init__(self, file: io.BytesIO, redefine: bool = False) -> None:
        super().__init__(file)
        self._redefine = redefine

    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, type) or _importable(value):
            return super().reducer_override(value)
        token = _token(value)
        if self._redefine or token not in _definitions:
            _define(value)
        return _class_of, (token,)


def dumps(value: object, *, redefine: bool = False) -> bytes:
    """Pickle a value. With `redefine`, its classes are recorded afresh, as they are now."""
    file = io.BytesIO()
    _Pickler(file, redefine).dump(value)
    return file.getvalue()


def can_ship(value: object) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def dumps_each(values: Iterable[object]) -> list[bytes | None]:
    """One pickle a value, and None for None."""
    file = io.BytesIO()
    pickler = _Pickler(file)

    def dump(value: object) -> bytes:
        file.seek(0)
        file.truncate()
        pickler.clear_memo()
        pickler.dump(value)
        return file.getvalue()

    return [None if value is None else dump(value) for value in values]


def seal(value: object) -> bytes:
    """A message for another process: the value, and every class that it or a stored row may name."""
    payload = dumps(value)
    return pickle.dumps((dict(_definitions), payload))


def unseal(message: bytes) -> Any:
    definitions, payload = pickle.loads(message)
    for token, definition in definitions.items():
        _definitions.setdefault(token, definition)
    return pickle.loads(payload)
