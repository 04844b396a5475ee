"""Each row's place among the rows of its key, found in a sorted stream of any size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from stratoflow.columns import arrays
from stratoflow.columns.batches import Batch
from stratoflow.optimizer.properties import order_of, parts_of
from stratoflow.plan import expressions as e
from stratoflow.plan.operators import SortKey, Ties, Window
from stratoflow.plan.shapes import INT, optional, tuple_of
from stratoflow.runtime.blocks import in_chunks
from stratoflow.runtime.context import TaskContext
from stratoflow.runtime.groups import changes
from stratoflow.runtime.narrowing import as_integers
from stratoflow.runtime.picking import Picking
from stratoflow.runtime.sorting import numbered, sort
from stratoflow.runtime.sql.queries import QueryBuilder, names
from stratoflow.runtime.sql.text import select_list

_MOST_CONTENDERS = 100
_WORTH_DROPPING = 0.7  # if more than this share of the rows is left, the rest are only sorted

# Computes an expression for each row of some batches.
Projection = Callable[[Iterable[Batch], e.Expr], Iterator[Batch]]


def window(
    context: TaskContext, node: Window, batches: Iterator[Batch], project: Projection
) -> Iterator[Batch]:
    [parts], order = parts_of(node), order_of(node)
    if order and node.limit and node.limit <= _MOST_CONTENDERS and node.ties is not Ties.SHARE_DENSELY:
        batches = _contenders(context, batches, parts, order[0], node.limit)
    ordered = sort(context, batches, node.input.shape, [*map(SortKey, parts), *order])
    peers = [] if node.ties is Ties.BREAK else [key.value for key in order]
    places = _Places(node.ties)
    for batch in project(ordered, e.make(node.input.row, e.make(*parts), e.make(*peers))):
        rows, keys, sort_keys = (batch.item(index) for index in range(3))
        found = places.of(keys, sort_keys)
        placed = Batch.of_columns(node.shape, [*rows.columns, arrays.from_numpy(found)], len(batch))
        if node.limit is not None:
            placed = Batch(node.shape, arrays.keep(placed.data, found < node.limit))
        yield placed


def _contenders(
    context: TaskContext, batches: Iterator[Batch], parts: Sequence[e.Expr], first: SortKey, limit: int
) -> Iterator[Batch]:
    """Drops the rows that enough others beat on the first sort key. Hashing them is cheaper than sorting."""
    # In the worst case each row has a key, and so a heap, of its own.
    for chunk in in_chunks(filter(len, batches), context.limits.sort_bytes // (2 + limit // 2)):
        kept = np.zeros(sum(map(len, chunk)), bool)
        for positions in _contending(QueryBuilder(context), chunk, parts, first, limit):
            kept[arrays.to_numpy(positions.columns[0])] = True
        for batch, end in zip(chunk, accumulate(map(len, chunk)), strict=True):
            yield Batch(batch.shape, arrays.keep(batch.data, kept[end - len(batch) : end]))
        if kept.mean() > _WORTH_DROPPING:
            break
    yield from batches


def _contending(
    query: QueryBuilder, chunk: list[Batch], parts: Sequence[e.Expr], first: SortKey, limit: int
) -> Iterator[Batch]:
    column = Picking(first.value).columns if e.path_of(first.value) is not None else None
    # DuckDB's heaps of integers are quicker than those of text.
    if column and (numbers := as_integers([batch.data.column(column[0]) for batch in chunk])):
        both = e.row(tuple_of(chunk[0].shape, optional(INT)))
        chunk = [
            Batch.of_columns(both.shape, [*x.columns, n], len(n)) for x, n in zip(chunk, numbers, strict=True)
        ]
        parts = [e.compose(part, e.field(both, 0)) for part in parts]
        first = SortKey(e.field(both, 1), first.descending)
    pair = e.row(tuple_of(chunk[0].shape, INT))
    value, *keys = (e.compose(expr, e.field(pair, 0)) for expr in (first.value, *parts))
    wanted = e.make(e.field(pair, 1), value, *keys)

    def scan() -> str:
        compiler = query.compiler(wanted)
        columns = select_list(compiler.columns(wanted))
        return f"(SELECT {columns} FROM {compiler.source(query.scan(pair.shape, numbered(chunk)))})"

    key = names(wanted.shape)[2:]
    best, beaten = ("max", "<") if first.descending else ("min", ">")
    bounds = (
        f"SELECT {', '.join([*key, f'{best}(c1, {limit})[{limit}] AS bound'])} FROM {scan()} GROUP BY ALL"
    )
    same_key = " AND ".join(f"l.{name} IS NOT DISTINCT FROM r.{name}" for name in key) or "true"
    joined = f"{scan()} AS l JOIN ({bounds}) AS r ON {same_key}"
    return query.run(f"SELECT l.c0 FROM {joined} WHERE (l.c1 {beaten} r.bound) IS NOT TRUE", INT)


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
