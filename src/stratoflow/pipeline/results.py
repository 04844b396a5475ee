"""A collection's results: its elements now, and single values later."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from stratoflow.driver.job import rows_of
from stratoflow.driver.options import check_count
from stratoflow.errors import EmptyError
from stratoflow.pipeline import plumbing
from stratoflow.pipeline.runner import Deferred, Runner
from stratoflow.pipeline.steps import capture, capture_value, step
from stratoflow.plan.expressions import TRUE, Reducer, Reduction, make
from stratoflow.plan.operators import Aggregate, Apply, Limit, Mode, Node, Reduce
from stratoflow.plan.steps import Step
from stratoflow.runtime.blocks import read_blocks

if TYPE_CHECKING:
    import pyarrow as pa

T_co = TypeVar("T_co", covariant=True)


def applied(node: Node, where: Step, mode: Mode, function: object) -> Apply:
    return Apply(node, mode, capture(where, function), steps=(where,))


class Results(Generic[T_co]):
    _runner: Runner
    _node: Node

    def collect(self) -> list[T_co]:
        """All the elements. Runs now, and only what they need."""
        return list(self.materialize())

    def take(self, n: int) -> list[T_co]:
        """The first `n` elements, reading no more input than they need."""
        check_count("n", n, 0)
        return list(rows_of(self._runner.compute(Limit(self._node, n, steps=(step("take"),)))))

    def materialize(self) -> Iterator[T_co]:
        """All the elements, computed now and read from disk as they are wanted."""
        return rows_of(self._runner.compute(self._node))

    def to_arrow(self) -> pa.Table:
        """An Arrow table, with a column for each field."""
        from stratoflow.formats.arrow import to_table

        dataset = self._runner.compute(self._node)
        batches = (batch.converted(dataset.shape) for batch in read_blocks(chain(*dataset.partitions)))
        return to_table(dataset.shape, batches)

    def explain(self, format: Literal["text", "json"] = "text", optimized: bool = True) -> str:
        """The plan that `collect` would start with or, if that was the last run, what it did."""
        return self._runner.explain([self._node], format, optimized)

    def count(self) -> Deferred[int]:
        where = step("count")
        blanks = applied(self._node, where, Mode.MAP, plumbing.nothing)
        total = Aggregate(blanks, make(), (Reduction(Reducer.COUNT, TRUE),), steps=(where,))
        return self._runner.defer(total, lambda rows: rows[0][1][0] if rows else 0)

    def sum(self) -> Deferred[T_co]:
        """As `sum`, so 0 for no elements."""
        where = step("sum")
        add, pairs = (
            capture(where, plumbing.add),
            applied(self._node, where, Mode.MAP, plumbing.under_one_key),
        )
        total = Reduce(pairs, add, add, capture_value(where, 0), steps=(where,))
        finish: Callable[[list[Any]], Any] = lambda rows: rows[0][1] if rows else 0
        return self._runner.defer(total, finish)

    def min(self) -> Deferred[T_co]:
        return self._extreme(step("min"), plumbing.least)

    def max(self) -> Deferred[T_co]:
        return self._extreme(step("max"), plumbing.greatest)

    def _extreme(self, where: Step, pick: Callable[[Any, Any], Any]) -> Deferred[Any]:
        def finish(rows: list[Any]) -> Any:
            if not rows:
                raise EmptyError(f"{where} has no answer: the collection is empty")
            return rows[0][1]

        pairs = applied(self._node, where, Mode.MAP, plumbing.under_one_key)
        return self._runner.defer(Reduce(pairs, capture(where, pick), steps=(where,)), finish)
