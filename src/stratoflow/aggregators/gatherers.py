"""The aggregators that keep values."""

from __future__ import annotations

import hashlib
import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

from stratoflow.aggregators.base import Bulk, present
from stratoflow.columns.keys import key_bytes
from stratoflow.composing import Column
from stratoflow.errors import PlanError


class _Listing(Bulk[Any]):
    """Its state is a list of values, so a merge adds one to another."""

    def start(self) -> list[Any]:
        return []

    def merge(self, state: Any, later: Any) -> Any:
        return self.add_all(state, later)


def _different(values: Iterable[Any]) -> dict[bytes, Any]:
    return {key_bytes(value): value for value in values}


@dataclass
class Best(_Listing):
    of: Column[Any] | None = field()
    count: int
    largest: bool
    key: Callable[[Any], Any] | None
    distinct: bool
    several = True

    def add_all(self, state: Any, values: Sequence[Any]) -> list[Any]:
        candidates = present(chain(state, values))
        if self.distinct:
            candidates = list(_different(candidates).values())
        return (heapq.nlargest if self.largest else heapq.nsmallest)(self.count, candidates, key=self.key)


@dataclass
class Ends(_Listing):
    of: Column[Any] | None = field()
    count: int
    last: bool
    several = True

    def add_all(self, state: Any, values: Sequence[Any]) -> list[Any]:
        both = [*state, *values]
        return both[max(0, len(both) - self.count) :] if self.last else both[: self.count]


@dataclass
class Gathered(_Listing):
    of: Column[Any] | None = field()
    finish: Callable[[list[Any]], Any]

    def add_all(self, state: Any, values: Sequence[Any]) -> Any:
        state.extend(values)
        return state

    def result(self, state: Any) -> Any:
        return self.finish(state)


@dataclass
class Unique(Bulk[Any]):
    of: Column[Any] | None = field()
    several = True

    def start(self) -> set[Any]:
        return set()

    def add_all(self, state: Any, values: Sequence[Any]) -> Any:
        state.update(values)
        return state

    def merge(self, state: Any, later: Any) -> Any:
        return self.add_all(state, later)

    def result(self, state: Any) -> Any:
        return [value for _, value in sorted(_different(state).items())]


class UniqueCount(Unique):
    several = False

    def result(self, state: Any) -> int:
        return len(_different(present(state)))


@dataclass
class UniqueSample(_Listing):
    """Keeps the values with the lowest hashes, which are the same however the group is cut."""

    of: Column[Any] | None = field()
    count: int
    salt: bytes
    several = True

    def add_all(self, state: Any, values: Sequence[Any]) -> list[Any]:
        forms = _different(chain(state, values))
        drawn = heapq.nsmallest(self.count, forms, key=lambda form: hashlib.sha256(self.salt + form).digest())
        return [forms[form] for form in drawn]


@dataclass
class Concatenation(_Listing):
    of: Column[Any] | None = field()
    separator: str
    skip_none: bool
    longest_input: float
    longest_output: float

    def add_all(self, state: Any, values: Sequence[Any]) -> Any:
        for value in present(values) if self.skip_none else values:
            if not isinstance(value, str):
                advice = "; skip_none=True leaves it out" * (value is None)
                raise TypeError(f"concat needs strings, not {type(value).__name__}{advice}")
            if len(value) <= self.longest_input:
                state.append(value)
        return state if self.longest_output == math.inf else self._fitting(state)

    def _fitting(self, texts: list[str]) -> list[str]:
        kept, room = [], self.longest_output + len(self.separator)
        for text in texts:
            if (length := len(text) + len(self.separator)) <= room:
                kept.append(text)
                room -= length
        return kept

    def result(self, state: Any) -> str:
        return self.separator.join(state)


@dataclass
class Combiner(Bulk[Any]):
    """Its state is a list of what `combine` has given."""

    of: Column[Any] | None = field()
    combine: Callable[[list[Any]], Any]
    finish: Callable[[list[Any]], Any]

    def start(self) -> list[Any]:
        return []

    def add_all(self, state: Any, values: Sequence[Any]) -> list[Any]:
        return [self.combine([*state, *values])]

    def merge(self, state: Any, later: Any) -> Any:
        state.extend(later)
        return state

    def result(self, state: Any) -> Any:
        return self.finish(state)


class Quantiles(NamedTuple):
    count: int  # type: ignore[assignment]
    values: list[Any]  # one for each fraction asked for; None if there was nothing to rank


class NearestRanks:
    """The quantiles of sorted values, apart from any None at their start."""

    def __init__(self, fractions: Sequence[float]) -> None:
        if not fractions or not all(type(each) in (int, float) and 0 <= each <= 1 for each in fractions):
            raise PlanError(f"quantiles need fractions from 0 to 1, such as 0.5, not {fractions!r}")
        self._fractions = [Fraction(str(each)) for each in fractions]  # as floats, 0.07 * 100 > 7

    def __call__(self, ordered: Sequence[Any]) -> Quantiles:
        skipped = bisect_left(ordered, True, key=lambda value: value is not None)
        count = len(ordered) - skipped
        places = (skipped + max(math.ceil(fraction * count) - 1, 0) for fraction in self._fractions)
        return Quantiles(count, [ordered[place] if count else None for place in places])

    def of_unsorted(self, values: list[Any]) -> Quantiles:
        return self(sorted(present(values)))
