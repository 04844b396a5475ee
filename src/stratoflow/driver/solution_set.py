"""A delta iteration's solution: a base that is partitioned by key, and the changes to it, compacted."""

from __future__ import annotations

from stratoflow.driver.supersteps import Loop
from stratoflow.plan.datasets import Dataset
from stratoflow.plan.iterations import PAIRS, Placeholder, one_per_key, updated
from stratoflow.plan.steps import Step

_LARGEST_CHANGES = 0.25  # of the base
_MOST_CARRIED = 2.0  # times the base


class SolutionSet:
    def __init__(self, loop: Loop, initial: Dataset, steps: tuple[Step, ...]) -> None:
        self._loop = loop
        self._old, self._new = Placeholder("solution set", PAIRS), Placeholder("changes", PAIRS)
        self._delta = Placeholder("delta")
        self._unique = one_per_key(self._delta, steps)
        self._compacted = updated(self._old, self._unique, steps)
        self._folded = updated(self._old, self._new, steps)
        [self.base] = loop.compute([self._unique], {self._delta: initial})
        self.changes: Dataset | None = None
        self._carried = 0  # the rows of changes that were written since the base was

    def update(self, delta: Dataset) -> None:
        if not delta.rows:
            return
        if self.changes is None:
            [self.changes] = self._loop.compute([self._unique], {self._delta: delta})
        else:
            [self.changes] = self._loop.compute(
                [self._compacted], {self._old: self.changes, self._delta: delta}
            )
        self._carried += self.changes.rows
        # A new base is written once carrying the changes has cost about as much.
        if max(self.changes.rows / _LARGEST_CHANGES, self._carried / _MOST_CARRIED) > self.base.rows:
            self.whole()

    def whole(self) -> Dataset:
        if self.changes is not None and self.base.rows:
            [self.base] = self._loop.compute([self._folded], {self._old: self.base, self._new: self.changes})
        elif self.changes is not None:
            self.base = self.changes
        self.changes, self._carried = None, 0
        return self.base
