"""Comparing two outputs as multisets, and saying how they differ."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stratoflow.records import Record

Similar = Callable[[Any, Any], object]

_MOST_SHOWN = 20
_LONGEST_SHOWN = 300


def fields_of(value: Any) -> dict[Any, Any] | None:
    """The parts of a record by their positions, or of a dict or dataclass by their names."""
    if isinstance(value, tuple | Record):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if each.compare}
    return value if isinstance(value, dict) else None


def _kind(value: Any) -> type:
    """1 is not 1.0 or True, but every positional record is a tuple."""
    return tuple if isinstance(value, tuple | Record) else dict if isinstance(value, dict) else type(value)


@dataclass(frozen=True)
class Likeness:
    """When two values count as the same."""

    tolerance: float = 0
    relative_tolerance: float = 0
    similar: Mapping[Any, Similar] = field(default_factory=dict)  # by a record's position or field name
    bags: bool = False  # lists inside a record are in no order

    def same(self, expected: Any, actual: Any, outermost: bool = True) -> bool:
        if _kind(expected) is not _kind(actual):
            return False
        if isinstance(expected, float):
            close = math.isclose(expected, actual, rel_tol=self.relative_tolerance, abs_tol=self.tolerance)
            return close or (math.isnan(expected) and math.isnan(actual))
        if (wanted := fields_of(expected)) is not None and (found := fields_of(actual)) is not None:
            return wanted.keys() == found.keys() and all(
                test(value, found[name])
                if outermost and (test := self.similar.get(name))
                else self.same(value, found[name], False)
                for name, value in wanted.items()
            )
        if isinstance(expected, list):
            if self.bags:
                return dataclasses.replace(self, similar={}).unmatched(expected, actual) == ([], [])
            pairs = zip(expected, actual, strict=False)
            return len(expected) == len(actual) and all(self.same(a, b, False) for a, b in pairs)
        return bool(expected == actual)

    def _outline(self, value: Any, outermost: bool = True) -> Hashable:
        """Equal for any two values that are the same, and for few others."""
        if (parts := fields_of(value)) is not None:
            ignored = self.similar if outermost else ()
            return frozenset((k, self._outline(v, False)) for k, v in parts.items() if k not in ignored)
        if isinstance(value, list):
            items = (self._outline(item, False) for item in value)
            return frozenset(Counter(items).items()) if self.bags else tuple(items)
        if isinstance(value, float) and (self.tolerance or self.relative_tolerance or math.isnan(value)):
            return float
        return value if isinstance(value, Hashable) else type(value).__name__

    def unmatched(self, expected: Sequence[Any], actual: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """What is left of each, once as many as possible have been paired off."""
        alike: dict[Hashable, tuple[list[Any], list[Any]]] = {}
        for side, values in enumerate((expected, actual)):
            for value in values:
                alike.setdefault(self._outline(value), ([], []))[side].append(value)
        missing, unexpected = [], []
        for wanted, found in alike.values():
            for each in wanted, found:
                each.sort(key=lambda value: list(_floats(value)))
            partners = _matching(
                len(wanted), len(found), lambda i, j, a=wanted, b=found: self.same(a[i], b[j])
            )
            paired = set(partners.values())
            missing += [value for index, value in enumerate(wanted) if index not in paired]
            unexpected += [value for index, value in enumerate(found) if index not in partners]
        return missing, unexpected

    def difference(self, expected: Sequence[Any], actual: Sequence[Any], ordered: bool = False) -> str | None:
        missing, unexpected = self.unmatched(expected, actual)
        if missing or unexpected:
            counts = (
                f"{len(missing)} missing, {len(unexpected)} unexpected, {len(actual) - len(unexpected)} right"
            )
            return "\n".join([counts, *_listed("missing   ", missing), *_listed("unexpected", unexpected)])
        for index, (wanted, found) in enumerate(zip(expected, actual, strict=True) if ordered else ()):
            if not self.same(wanted, found):
                return f"the right records in another order: number {index} is {found!r}, not {wanted!r}"
        return None


def _floats(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    for part in value if isinstance(value, list) else (fields_of(value) or {}).values():
        yield from _floats(part)


def _matching(lefts: int, rights: int, fits: Callable[..., bool]) -> dict[int, int]:
    """A largest set of pairs that fit, as the left partner of each right.

    With a tolerance, pairing greedily is not enough: 1.1 may be needed for 1.0 and not for the other 1.1.
    """
    partners = {index: index for index in range(min(lefts, rights)) if fits(index, index)}
    seen: dict[int, int | None] = {}  # the rights that a search has reached, and from which right
    for start in [left for left in range(lefts) if partners.get(left) != left]:
        paths: list[tuple[int, int | None]] = [(start, None)]
        free: int | None = None
        while paths and free is None and len(partners) < rights:
            left, through = paths.pop()
            reached = [right for right in range(rights) if right not in seen and fits(left, right)]
            seen.update(dict.fromkeys(reached, through))
            free = next((right for right in reached if right not in partners), None)
            paths += [(partners[right], right) for right in reached if right in partners]
        if free is not None:
            while (before := seen[free]) is not None:
                partners[free], free = partners[before], before
            partners[free] = start
            seen.clear()  # after a search that failed, the same rights would lead nowhere again
    return partners


def _listed(label: str, values: Sequence[Any]) -> Iterator[str]:
    counts = sorted(Counter(map(repr, values)).items())
    for text, count in counts[:_MOST_SHOWN]:
        shown = text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."
        yield f"  {label} {shown}" + (f"  ({count} times)" if count > 1 else "")
    if len(counts) > _MOST_SHOWN:
        yield f"  {label} ... and {sum(count for _, count in counts[_MOST_SHOWN:])} more"
