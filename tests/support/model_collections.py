"""A collection's methods as plain Python on lists, so that one program can run on both.

Rows cross each shuffle in an order that the model is given. A program has one answer only if no order
changes it.
"""

import math
import random
from collections import Counter, namedtuple
from functools import reduce
from itertools import pairwise
from types import SimpleNamespace

from tests.support.model import canonical, grouped, joined

MOST_ROWS = 12_000
ARRIVALS = [
    lambda rows: sorted(rows, key=repr),
    lambda rows: sorted(rows, key=repr, reverse=True),
    lambda rows: sorted(random.Random(0).sample(rows, len(rows)), key=lambda row: "nan" not in repr(row)),
]


class Unfit(Exception):
    """The step has several right answers, or too large a one."""


def _sorted(rows, key, reverse=False):
    key = key or (lambda row: row)
    if any(canonical(each) != each for each in map(key, rows)):
        raise Unfit("NaN has no place in an order")
    return sorted(rows, key=key, reverse=reverse)


def _ties(rows, key):
    return any(key(a) == key(b) and repr(a) != repr(b) for a, b in pairwise(rows))


def _best(values, key, reverse, count):
    """None is the least rank."""
    rank = lambda value: ((own := key(value)) is not None, own)
    ordered = _sorted(values, rank, reverse)
    last = rank(ordered[:count][-1])
    if _ties(ordered[:count] + [value for value in ordered[count:] if rank(value) == last], rank):
        raise Unfit("values that tie come in any order")
    return ordered[:count]


def _column(column):
    if column is None:
        return lambda row: row
    if isinstance(column, list):
        return lambda row: tuple(_column(each)(row) for each in column)
    if callable(column):
        return column
    return lambda row: row[column] if type(row) in (dict, tuple) else getattr(row, column)


class Rows:
    def __init__(self, rows, arrive, ordered=True):
        self.rows, self.arrive, self.ordered = list(rows), arrive, ordered
        if len(self.rows) > MOST_ROWS:
            raise Unfit("too many rows")

    def _kept(self, rows):
        return Rows(rows, self.arrive, self.ordered)

    def _shuffled(self, rows):
        return Rows(rows, self.arrive, ordered=False)

    def _groups(self):
        return grouped(self.arrive(self.rows))

    def map(self, f):
        return self._kept(map(f, self.rows))

    def starmap(self, f):
        return self._kept(f(*row) for row in self.rows)

    def flat_map(self, f):
        return self._kept(item for row in self.rows for item in f(row))

    def map_batches(self, f, size):
        return self._kept(f(self.rows))

    def filter(self, f):
        return self._kept(filter(f, self.rows))

    def key_by(self, f):
        return self.map(lambda row: (f(row), row))

    def map_values(self, f):
        return self.map(lambda pair: (pair[0], f(pair[1])))

    def values(self):
        return self.map(lambda pair: pair[1])

    def cache(self):
        return self

    def shard(self, n):
        return self

    def via(self, channel):
        return self

    def hint(self, **hints):
        return self

    def union(self, other):
        return Rows(self.rows + other.rows, self.arrive, self.ordered and other.ordered)

    def limit(self, n):
        if not self.ordered and 0 < n < len(self.rows):
            raise Unfit("any rows will do")
        return self._kept(self.rows[:n])

    def sort(self, key=None, reverse=False):
        key, rows = _column(key), self.rows
        if isinstance(reverse, list):
            for index, way in reversed(list(enumerate(reverse))):
                rows = _sorted(rows, lambda row, index=index: key(row)[index], way)
        else:
            rows = _sorted(rows, key, reverse)
        return Rows(rows, self.arrive, self.ordered or not _ties(rows, key))

    def top(self, n, key=None):
        return self.sort(key, True).limit(n)

    def bottom(self, n, key=None):
        return self.sort(key).limit(n)

    def distinct(self, key=None):
        groups = self.key_by(_column(key))._groups()
        return self._shuffled(values[0] for _, values in groups)

    def frequencies(self):
        return self._shuffled((key, len(values)) for key, values in self.key_by(lambda row: row)._groups())

    def intersection(self, other, how="semi"):
        left, right = (side.distinct().key_by(lambda row: row) for side in (self, other))
        return left.join(right, how).values()

    def difference(self, other):
        return self.intersection(other, "anti")

    def cross(self, other):
        return self.key_by(lambda _: 0).join(other.key_by(lambda _: 0)).values()

    def join(self, other, how="inner", strategy=None):
        counts = Counter(canonical(key) for key, _ in other.rows)
        if sum(counts[canonical(key)] for key, _ in self.rows) > MOST_ROWS:
            raise Unfit("too many rows")
        return self._shuffled(joined(self.rows, other.rows, how))

    def join_on(self, other, on, right_on, how="inner", strategy=None):
        return self.key_by(_column(on)).join(other.key_by(_column(right_on)), how).values()

    def cogroup(self, other):
        tagged = self.map_values(lambda value: (0, value)).union(other.map_values(lambda value: (1, value)))
        sides = lambda values: tuple([value for tag, value in values if tag == side] for side in (0, 1))
        return self._shuffled(tagged._groups()).map_values(sides)

    def group_by_key(self, sort_by=None, reverse=False, partitions=None):
        groups = self._shuffled(self._groups())
        if sort_by:
            groups = groups.map_values(lambda values: _best(values, sort_by, reverse, len(values)))
        return Groups(groups.rows, self.arrive, ordered=False)

    def reduce_by_key(self, f):
        return self.group_by_key().map_values(lambda values: reduce(f, values))

    def fold_by_key(self, start, add, merge):
        return self.group_by_key().map_values(lambda values: reduce(add, values, start))

    def top_by_key(self, n, key=None, reverse=True):
        return self.group_by_key().map_values(lambda values: _best(values, _column(key), reverse, n))

    def bottom_by_key(self, n, key=None):
        return self.top_by_key(n, key, reverse=False)

    def aggregate_by(self, key, **aggregators):
        row = namedtuple("Row", ["key", *aggregators])
        groups = self.key_by(_column(key))._groups()
        return self._shuffled(row(key, *(f(values) for f in aggregators.values())) for key, values in groups)

    def comm(self, other):
        left, right = (
            side.distinct().key_by(lambda row: row).map_values(lambda x: [x]) for side in (self, other)
        )
        place = lambda a, b: (
            (None, None, a[0]) if a and b else (a[0], None, None) if a else (None, b[0], None)
        )
        return left.join(right, "outer").values().starmap(place)

    def quantiles_by_key(self, *fractions):
        def ranks(values):
            ordered = _sorted([value for value in values if value is not None], None)
            places = (max(math.ceil(each * len(ordered)) - 1, 0) for each in fractions)
            return len(ordered), [ordered[place] if ordered else None for place in places]

        return self.group_by_key().map_values(ranks)

    def parallel_do(self, f):
        def emitted(row):
            f(row, (found := []).append)
            return found

        return self.flat_map(emitted)

    def count(self):
        return SimpleNamespace(get=lambda: len(self.rows))

    def iterate(self, step, rounds):
        return self._shuffled(reduce(lambda rows, _: step(rows), range(rounds), self).rows)


class Groups(Rows):
    def flat_map(self, f):
        return super().flat_map(lambda group: f(*group))

    def ungroup(self):
        return self.flat_map(lambda key, values: [(key, value) for value in values])


def exactly(values):
    """The numbers, if they have the same sum in any order."""
    for value in values:
        if isinstance(value, float) and math.isfinite(value) and (value * 4 % 1 or abs(value) > 2**36):
            raise Unfit("a sum that is rounded")
    return values


def _over_present(finish):
    def aggregator(of):
        return lambda rows: finish([value for value in map(_column(of), rows) if value is not None])

    return aggregator


def _nan_last(value):
    return value != value, value


AGGREGATORS = SimpleNamespace(
    count=lambda where=None: lambda rows: sum(1 for row in rows if not where or where(row)),
    sum=_over_present(lambda values: sum(exactly(values)) if values else None),
    mean=_over_present(lambda values: sum(exactly(values)) / len(values) if values else None),
    min=_over_present(lambda values: min(values, key=_nan_last, default=None)),
    max=_over_present(lambda values: max(values, key=_nan_last, default=None)),
    count_unique=_over_present(lambda values: len(set(map(canonical, values)))),
    largest=lambda n, of: _over_present(lambda values: _sorted(values, None, True)[:n])(of),
    smallest=lambda n, of: _over_present(lambda values: _sorted(values, None)[:n])(of),
)
