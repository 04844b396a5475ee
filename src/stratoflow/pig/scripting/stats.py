"""What a run gives a driver script, under the names that Pig's Java classes have."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from stratoflow.errors import StratoflowError
from stratoflow.formats.hadoop.paths import HadoopListing, local_path
from stratoflow.functions.pig.values import described, text_of
from stratoflow.pig import types as t
from stratoflow.pig.session import Session
from stratoflow.pig.stores import Store
from stratoflow.pig.syntax import ast
from stratoflow.plan import expressions as e
from stratoflow.plan import operators as op

_FAILURE, _PARTIAL_FAILURE = 2, 3


def exit_status(successes: Sequence[bool]) -> int:
    return 0 if all(successes) else _PARTIAL_FAILURE if any(successes) else _FAILURE


class Text(str):
    """A field that has no type. Drivers pass it to `str`, `int` or `float`."""

    def toString(self) -> str:
        return str(self)


class Row(tuple[Any, ...]):
    def get(self, position: int) -> Any:
        return self[position]

    def getAll(self) -> list[Any]:
        return list(self)

    def size(self) -> int:
        return len(self)

    def isNull(self, position: int) -> bool:
        return self[position] is None

    def toDelimitedString(self, delimiter: str) -> str:
        return delimiter.join(text_of(described(value, t.default_zone())) for value in self)

    def toString(self) -> str:
        return f"({self.toDelimitedString(',')})"

    __str__ = __repr__ = toString


class Rows(Iterator[Row]):
    """Both Java's iterator and Python's."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows = rows
        self._next = next(rows, None)

    def hasNext(self) -> bool:
        return self._next is not None

    def __next__(self) -> Row:
        if (row := self._next) is None:
            raise StopIteration
        self._next = next(self._rows, None)
        return row

    next = __next__


class OutputStats:
    def __init__(self, store: Store, error: StratoflowError | None, session: Session) -> None:
        self._store = store
        self._error = error
        self._session = session
        self._bytes = 0 if error else sum(file.size for file in HadoopListing(store.location).present_files())

    def isSuccessful(self) -> bool:
        return self._error is None

    def getAlias(self) -> str | None:
        source = self._store.statement.input
        return source.name if isinstance(source, ast.Alias) else self._store.relation.alias

    def getLocation(self) -> str:
        return local_path(self._store.location)

    def getName(self) -> str:
        return os.path.basename(self.getLocation())

    def getBytes(self) -> int:
        return self._bytes

    def getNumberRecords(self) -> int:
        return 0 if self._error else self._count

    getRecords = getNumberRecords

    def iterator(self) -> Rows:
        """The stored rows, read back by the class that wrote them."""
        node, row = self._read_back()
        [rows] = self._session.rows([node])
        return Rows(Row(map(_field, values)) for values in map(t.to_python(row), rows))

    @cached_property
    def _count(self) -> int:
        counted = op.Aggregate(self._read_back()[0], e.TRUE, (e.Reduction(e.Reducer.COUNT, e.TRUE),))
        return sum(count for _, (count,) in self._session.rows([counted])[0])

    def _read_back(self) -> tuple[op.Node, t.TupleType]:
        loader, location = self._session.definitions.loader(self._store.statement.using), self._store.location
        schema = loader.schema(location)
        return loader.load(location, schema, self._store.step), t.TupleType(schema)


def _field(value: Any) -> Any:
    if isinstance(value, bytes):
        return Text(value.decode(errors="replace"))
    return Row(map(_field, value)) if isinstance(value, tuple) else value


class PigStats:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._began = self._ended = time.monotonic()
        self._outputs: list[OutputStats] = []

    def finish(self) -> None:
        self._ended = time.monotonic()
        self._outputs = [
            OutputStats(store, error, self.session) for store, error in self.session.outcomes.items()
        ]

    def getReturnCode(self) -> int:
        return exit_status([output.isSuccessful() for output in self._outputs])

    def isSuccessful(self) -> bool:
        return not self.getReturnCode()

    def getErrorMessage(self) -> str | None:
        return None if self.isSuccessful() else str(self.session.failure())

    def getAllErrorMessages(self) -> list[str]:
        return [str(error) for error in self.session.outcomes.values() if error]

    def getDuration(self) -> int:
        return round((self._ended - self._began) * 1000)

    def getOutputStats(self) -> list[OutputStats]:
        return list(self._outputs)

    def result(self, alias: str) -> OutputStats | None:
        return next((output for output in self._outputs if output.getAlias() == alias), None)

    def getOutputLocations(self) -> list[str]:
        return [output.getLocation() for output in self._outputs]

    def getOutputNames(self) -> list[str]:
        return [output.getName() for output in self._outputs]

    def getOutputAlias(self, location: str) -> str | None:
        return next((output.getAlias() for output in self._at(location)), None)

    def getNumberRecords(self, location: str) -> int:
        return next((output.getNumberRecords() for output in self._at(location)), -1)

    def getNumberBytes(self, location: str) -> int:
        return next((output.getBytes() for output in self._at(location)), -1)

    def getRecordWritten(self) -> int:
        return sum(output.getNumberRecords() for output in self._outputs)

    def getBytesWritten(self) -> int:
        return sum(output.getBytes() for output in self._outputs)

    def _at(self, location: str) -> list[OutputStats]:
        """As in Pig, the last name of a path is enough."""
        name = os.path.basename(os.path.normpath(location))
        exact = [output for output in self._outputs if output.getLocation() == local_path(location)]
        return exact or [output for output in self._outputs if output.getName() == name]
