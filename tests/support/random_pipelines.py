"""Random pipelines over awkward data, each with the same computation in plain Python.

Every element is a pair of a key and a number or None, so that any step can follow any other.
"""

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import stratoflow as sf
from tests.support import thresholds
from tests.support.model import canonical, grouped, joined
from tests.support.values import bag, exact, opaque

# Equal keys are also identical here, so it does not matter which of them stands for a group.
KEYS = [
    list(range(12)),
    [0] * 30 + [1, 2, 3],
    ["", "a", "A", "é", "İ", "a b", "\U0001f600", None],
    [1, "1", 2.5, None, (1, 2), b"x", 2**70, float("nan")],
    [(a, b) for a in range(3) for b in ("x", None)],
    [0.5, float("nan"), -1.5, None],
]
NUMBERS = [list(range(-9, 10)), [1, 2, None], [2**62, -(2**62), 3], [2**80, 1, None]]

MAPS = [
    lambda row: (row[0], (row[1] or 0) * 3),
    lambda row: ((row[1] or 0) % 4, row[1]),
    lambda row: (row[0], None if row[1] is None else abs(row[1]) // 2),
    lambda row: (str(row[1]), 1),
    lambda row: ((row[0], (row[1] or 0) > 0), row[1]),
    lambda row: (row[1], len(f"{row[1]}")),
    lambda row: ("even" if (row[1] or 0) % 2 == 0 else 7, row[1]),
]
FILTERS = [
    lambda row: row[1] is not None and row[1] > 0,
    lambda row: row[0] is not None,
    lambda row: row[1] and 12 // row[1] != 3,
    lambda row: row[0] != 1,
    lambda row: row[1] in (1, 2, 3, None),
]
FLAT_MAPS = [
    lambda row: [row, row],
    lambda row: [(row[0], x) for x in (row[1], 1, 0) if x],
    lambda row: [] if row[1] is None else [(row[1] % 3, row[1])],
]
JOINED_FILTERS = [
    lambda row: row[1][0] is not None and row[1][0] % 2 == 1,
    lambda row: row[1][1] is None or row[1][1] * 2 < 5,
    lambda row: row[1][0] != row[1][1],
    lambda row: True,
]
JOINED_MAPS = [
    lambda row: (row[0], (row[1][0] or 0) - (row[1][1] or 0)),
    lambda row: (row[1][1], row[1][0]),
    lambda row: (row[1][0], row[1][1]),
    lambda row: (row[0], 1),
]
REDUCERS = [operator.add, lambda a, b: a + b, min, lambda a, b: a if a > b else b]
GROUP_FUNCTIONS = [
    len,
    lambda values: sum(x for x in values if x is not None),
    lambda values: len([x for x in values if x]),
    lambda values: sorted(x or 0 for x in values)[len(values) // 2],
]


@dataclass
class Case:
    build: Callable  # from a pipeline and the collections built so far, a collection
    rows: list
    ordered: bool
    text: str


def random_cases(seed):
    """Cases that build on each other, and so share steps."""
    rng = random.Random(seed)
    keys = rng.choice(KEYS)
    cases = []
    for _ in range(rng.randint(1, 3)):
        numbers, keys = rng.choice(NUMBERS), keys if rng.random() < 0.7 else rng.choice(KEYS)
        rows = [(rng.choice(keys), rng.choice(numbers)) for _ in range(rng.choice([0, 1, 7, 25, 25, 200]))]
        cases.append(
            Case(lambda p, built, rows=rows: p.create(rows), rows, True, f"create({len(rows)} rows)")
        )
    for _ in range(rng.randint(2, 7)):
        first = len(cases) - 1 if rng.random() < 0.8 else rng.randrange(len(cases))
        second = rng.randrange(len(cases))
        step = rng.choice(STEPS)
        change, rows, ordered = step(rng, cases[first], cases[second])
        if len(rows) <= 2000:
            build = lambda p, built, change=change, a=first, b=second: change(built[a], built[b])
            cases.append(Case(build, rows, ordered, f"{step.__name__}({first}, {second})"))
    return cases


def _pick(rng, functions):
    function = rng.choice(functions)
    return opaque(function) if rng.random() < 0.25 else function


def map_(rng, a, b):
    f = _pick(rng, MAPS)
    return lambda x, y: x.map(f), [f(row) for row in a.rows], a.ordered


def filter_(rng, a, b):
    f = _pick(rng, FILTERS)
    return lambda x, y: x.filter(f), [row for row in a.rows if f(row)], a.ordered


def flat_map(rng, a, b):
    f = _pick(rng, FLAT_MAPS)
    return lambda x, y: x.flat_map(f), [each for row in a.rows for each in f(row)], a.ordered


def map_values(rng, a, b):
    f = _pick(rng, [lambda value: -(value or 1), lambda value: value])
    return lambda x, y: x.map_values(f), [(key, f(value)) for key, value in a.rows], a.ordered


def union(rng, a, b):
    return lambda x, y: x.union(y), a.rows + b.rows, a.ordered and b.ordered


def distinct(rng, a, b):
    return lambda x, y: x.distinct(), list({canonical(row): row for row in a.rows}.values()), False


def frequencies(rng, a, b):
    return lambda x, y: x.keys().frequencies(), [(key, len(values)) for key, values in grouped(a.rows)], False


def sort(rng, a, b):
    key, reverse = (
        _pick(rng, [lambda row: row[1] or 0, lambda row: (row[1] is None, str(row[1]))]),
        rng.random() < 0.5,
    )
    return lambda x, y: x.sort(key, reverse), sorted(a.rows, key=key, reverse=reverse), a.ordered


def shard_or_cache(rng, a, b):
    count = rng.randrange(4)
    return lambda x, y: x.shard(count) if count else x.cache(), a.rows, a.ordered


def reduce_by_key(rng, a, b):
    f = _pick(rng, REDUCERS)
    rows = [(key, reduce(f, [value or 0 for value in values])) for key, values in grouped(a.rows)]
    return lambda x, y: x.map_values(lambda value: value or 0).reduce_by_key(f), rows, False


def fold_by_key(rng, a, b):
    start, add = (
        rng.choice([0, 5]),
        _pick(rng, [lambda total, value: total + (value or 0), lambda n, _: n + 1]),
    )
    rows = [(key, reduce(add, values, start)) for key, values in grouped(a.rows)]
    return lambda x, y: x.fold_by_key(start, add, operator.add), rows, False


def group_by_key(rng, a, b):
    f = _pick(rng, GROUP_FUNCTIONS)
    return (
        lambda x, y: x.group_by_key().map_values(f),
        [(k, f(values)) for k, values in grouped(a.rows)],
        False,
    )


def cogroup(rng, a, b):
    tagged = grouped([(key, side) for side, case in enumerate((a, b)) for key, _ in case.rows])
    rows = [(key, 100 * sides.count(0) + sides.count(1)) for key, sides in tagged]
    return (
        lambda x, y: x.cogroup(y).map_values(lambda sides: 100 * len(sides[0]) + len(sides[1])),
        rows,
        False,
    )


def join(rng, a, b):
    how = rng.choice(["inner", "inner", "inner", "left", "right", "outer", "semi", "anti"])
    strategy = rng.choice([None, None, None, "merge", "repartition"])
    rows = joined(a.rows, b.rows, how)
    if how in ("semi", "anti"):
        return lambda x, y: x.join(y, how, strategy), rows, False
    keep, f = _pick(rng, JOINED_FILTERS), _pick(rng, JOINED_MAPS)
    return (
        lambda x, y: x.join(y, how, strategy).filter(keep).map(f),
        [f(row) for row in rows if keep(row)],
        False,
    )


def cross(rng, a, b):
    keep, f = lambda pair: pair[1][1] == 1, lambda pair: (pair[1][0], pair[0][1])
    rows = [f((left, right)) for left in a.rows for right in b.rows if keep((left, right))]
    return lambda x, y: x.cross(y).filter(keep).map(f), rows, False


class Entry(NamedTuple):
    key: object
    number: object


@dataclass(frozen=True)
class Scored:
    score: float
    entry: Entry


# Ways to make a record of a pair, each with a key, a test, and a way back.
# Floats are quarters, so that their sums are exact.
RECORDS = [
    (
        lambda row: Entry(*row),
        lambda r: r.number or 0,
        lambda r: r.number is None or r.number % 3 > 0,
        lambda r: (r.key, r.number),
    ),
    (
        lambda row: {"key": row[0], "n": row[1], "text": f" É{row[1]},x "},
        lambda r: r["text"].strip().lower()[:3],
        lambda r: "1" in r["text"] or r.get("n") is None,
        lambda r: (r["key"], len(r["text"].split(",")[0])),
    ),
    (
        lambda row: {"key": row[0], "n": row[1]} if row[1] else {"key": row[0]},
        lambda r: ("n" in r, r.get("n", 0)),
        lambda r: r.get("n", 1) > 0,
        lambda r: (r["key"], r.get("n")),
    ),
    (
        lambda row: Scored((row[1] or 0) % 7 / 4, Entry(row[0], row[1])),
        lambda r: r.score,
        lambda r: r.score * 2 != 1,
        lambda r: (r.entry.key, round(r.score * 4)),
    ),
    (
        lambda row: None if row[1] is None else (row[0], [row[1]] * (row[1] % 3)),
        lambda r: len(r[1]) if r else -1,
        lambda r: r is None or r[1],
        lambda r: (r[0], sum(r[1])) if r else (None, None),
    ),
]


def _records(rng):
    return (opaque(function) if rng.random() < 0.2 else function for function in rng.choice(RECORDS))


def sort_records(rng, a, b):
    make, key, keep, back = _records(rng)
    rows = [back(record) for record in sorted(map(make, a.rows), key=key) if keep(record)]
    return lambda x, y: x.map(make).sort(key).filter(keep).map(back), rows, a.ordered


def group_records(rng, a, b):
    make, key, keep, back = _records(rng)
    summary = rng.choice(
        [
            lambda records: sum(1 for r in records if keep(r)),
            lambda records: max(back(r)[1] or 0 for r in records),
            lambda records: int(4 * sum((back(r)[1] or 0) % 5 / 4 for r in records)),
        ]
    )
    groups = grouped([(key(record), record) for record in map(make, a.rows)])
    return (
        lambda x, y: x.map(make).key_by(key).group_by_key().map_values(summary).map_keys(str),
        [(str(k), summary(records)) for k, records in groups],
        False,
    )


def join_records(rng, a, b):
    (make, key, keep, back), how = _records(rng), rng.choice(["inner", "left"])
    left, right = ([(key(r), r) for r in map(make, case.rows)] for case in (a, b))
    return (
        lambda x, y: (
            x.map(make)
            .join_on(y.map(make).filter(keep), key, how=how)
            .map(lambda pair: (back(pair[0])[0], back(pair[1])[1] if pair[1] else -1))
        ),
        [
            (back(one)[0], back(other)[1] if other else -1)
            for _, (one, other) in joined(left, [pair for pair in right if keep(pair[1])], how)
        ],
        False,
    )


def join_three(rng, a, b):
    first, second = (rng.choice(["inner", "inner", "inner", "left", "outer"]) for _ in range(2))
    third = [(number, index) for index, number in enumerate(rng.sample([None, *range(-2, 6)], 5))]
    rekey = _pick(rng, [lambda row: (row[1][0], row[1][1]), lambda row: (row[1][1], row[1][0]), lambda r: r])
    keep, f = (
        _pick(rng, JOINED_FILTERS[2:]),
        _pick(rng, [lambda row: (row[1][1], 1), lambda row: (row[0], row[1][1])]),
    )
    rows = joined([rekey(row) for row in joined(a.rows, b.rows, first)], third, second)

    def change(x, y):
        other = sf.Pipeline._around(x._runner).create(third)
        return x.join(y, first).map(rekey).join(other, second).filter(keep).map(f)

    return change, [f(row) for row in rows if keep(row)], False


def sample(rng, a, b):
    """Which places are drawn depends on the seed alone."""
    if not a.ordered:
        return lambda x, y: x.sample(1), a.rows, False
    seed = rng.randrange(100)
    places = sf.Pipeline(workers=0).create(range(len(a.rows))).sample(0.6, seed).collect()
    return lambda x, y: x.sample(0.6, seed), [a.rows[place] for place in places], True


def limit(rng, a, b):
    count = rng.choice([0, 1, 5, 100]) if a.ordered else len(a.rows) + 1
    return lambda x, y: x.limit(count), a.rows[:count], a.ordered


STEPS = [
    map_,
    map_,
    filter_,
    filter_,
    flat_map,
    map_values,
    union,
    distinct,
    frequencies,
    sort,
    shard_or_cache,
]
STEPS += [reduce_by_key, fold_by_key, group_by_key, cogroup, join, join, join, cross]
STEPS += [sort_records, group_records, join_records, join_three, join_three, sample, limit]


class Pairs:
    large = False

    def __init__(self, seed):
        self.cases = random_cases(seed)

    def __str__(self):
        return "\n".join(f"{case.text}: {len(case.rows)} rows, {case.rows[:3]}" for case in self.cases)


def check(pairs, options, folder):
    last, built = pairs.cases[-1], []
    with thresholds.applied(options) as options, sf.Pipeline(**options) as p:
        for case in pairs.cases:
            built.append(case.build(p, built))
        found, form = built[-1].collect(), exact if last.ordered else bag
        if last.ordered:
            assert exact(built[-1].take(3)) == exact(last.rows[:3])
    assert form(found) == form(last.rows)
