"""Each row's place among the rows of its key, found in a sorted stream of any size."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from stratoflow.columns.batches import Batch
from stratoflow.optimizer.candidates import order_of, parts_of
from stratoflow.plan import expressions as e
from stratoflow.plan.operators import SortKey, Ties, Window
from stratoflow.runtime.context import TaskContext
from stratoflow.runtime.groups import changes
from stratoflow.runtime.sorting import sort

# Computes an expression for each row of some batches.
Projection = Callable[[Iterable[Batch], e.Expr], Iterator[Batch]]


def window(
    context: TaskContext, node: Window, batches: Iterator[Batch], project: Projection
) -> Iterator[Batch]:
    [parts], order = parts_of(node), order_of(node)
    ordered = sort(context, batches, node.input.shape, [*map(SortKey, parts), *order])
    peers = [] if node.ties is Ties.BREAK else [key.value for key in order]
    places = _Places(node.ties)
    for batch in project(ordered, e.make(node.input.row, e.make(*parts), e.make(*peers))):
        rows, keys, sort_keys = (batch.item(index) for index in range(3))
        found = places.of(keys, sort_keys)
        placed = Batch.of_columns(node.shape, [*rows.columns, pa.array(found)], len(batch))
        yield placed if node.limit is None else Batch(node.shape, placed.data.filter(found < node.limit))


class _Places:
    """Counts on from batch to batch."""

    def __init__(self, ties: Ties) -> None:
        self._ties = ties
        self._key: Batch | None = None  # these four are of the last row seen
        self._sort_key: Batch | None = None
        self._position = -1
        self._place = -1

    def of(self, keys: Batch, sort_keys: Batch) -> np.ndarray:
        indexes = np.arange(len(keys))
        starts = changes(self._key, keys)
        positions = indexes - np.maximum.accumulate(np.where(starts, indexes, -1 - self._position))
        places = positions
        if self._ties is not Ties.BREAK:
            steps = starts | changes(self._sort_key, sort_keys)
            if self._ties is Ties.SHARE:
                leaders = np.maximum.accumulate(np.where(steps, indexes, -1))
                places = np.where(leaders < 0, self._place, positions[leaders])
            else:
                counts = np.cumsum(steps)
                places = counts - np.maximum.accumulate(np.where(starts, counts, -self._place))
        self._key, self._sort_key = keys.slice(len(keys) - 1, 1), sort_keys.slice(len(keys) - 1, 1)
        self._position, self._place = int(positions[-1]), int(places[-1])
        return places
