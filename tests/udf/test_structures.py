import dataclasses
import functools
import math
import operator
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import stratoflow as sf
from stratoflow.udf.effects import effects_of
from tests.support.lifting import FLOATS, INTS, SMALL, cases, check


class Sale(NamedTuple):
    item: str
    count: int = 1
    price: float = 0.5

    @property
    def total(self):
        return self.count * self.price

    def discounted(self, share=0.1):
        return self._replace(price=self.price * (1 - share))


@dataclass(frozen=True)
class Point:
    x: int
    y: int = 0
    LIMIT = 3

    def __call__(self, n):
        return self.x * n


@dataclass(slots=True, kw_only=True)
class Box:
    corner: Point
    label: str = "box"


Pair = namedtuple("Pair", "key value")
ORIGIN = Point(2, 5)
NAMES = ["zero", "one", "two"]
SALES = [Sale("a,b", 2, 1.5), Sale("", 0, -0.0), Sale("b", 2**62, math.inf), Sale("c", -3, 0.1)]
POINTS = [Point(1, 2), Point(0, 0), Point(-4, 2**62)]
DICTS = [
    {"k": "a", "n": 1, "tags": ["x"]},
    {"k": "", "n": None, "tags": []},
    {"k": "b", "n": 5, "tags": ["x", "y"]},
]
INT_LISTS = [[3, 1, 2], [], [0], [2**62, 2**62, -(2**62)], [2**62, 2**62], [-1, 0, 1, 1]]
FLOAT_LISTS = [
    [1.5, 0.25],
    [],
    [-0.0],
    [0.0, -0.0],
    [-0.0, 0.0],
    [0.1] * 10,
    [1e16, 1.0, -1e16],
    [1e308, 1e308],
]
FLOAT_LISTS += [[math.nan, 1.0, 2.0], [1.0, math.nan, 0.5, 3.0], [math.inf, -math.inf], [math.inf, 1.0]]


def all_but_the_first(row):
    _, *rest = row[1], row[1], 7
    first, *_ = row
    return first, rest


@cases(
    all_but_the_first,
    lambda s: (operator.lt(s.count, 2), operator.is_(s.item, None)),
    operator.itemgetter(1),
    operator.itemgetter(2, 0),
    operator.attrgetter("price", "item"),
    len,
    tuple,
    lambda s: (s.item, s[1], s[-1], s[:2], s[::-1], s.total),
    lambda s: (s._replace(count=7), s.discounted(), s.discounted(share=0.5)._asdict()),
    lambda s: (Sale(s.item), Sale(price=s.price, item="x"), Sale(*s), Pair(s.item, s), Pair(*s[:2])),
    lambda s: (*s, 1) + (s.count,),  # noqa: RUF005
    lambda s: (s[:2] == ("b", 2**62), s[:2] < ("b", 5), (s.count, s.item) >= (0,), s[:1] != ("c", 1)),
)
def test_named_tuples(function):
    check(function, SALES)


@cases(
    lambda s: s.count,
    lambda s: len(s),
    lambda s: s[0].upper(),
    lambda s: s.total,
    lambda s: s._replace(item="x", count=1, price=1.0),
    lambda s: s.total if s else None,
    lambda s: (s is None, s or Sale("none"), s == ("c", -3, 0.1)),
    lambda s: None if s is None else (s.count, s),
)
def test_records_that_may_be_none(function):
    check(function, [*SALES, None])


@cases(
    lambda p: (p.x, p.y, p.LIMIT, bool(p), p.x + ORIGIN.y, Point.LIMIT),
    lambda p: (
        Point(p.y),
        Point(y=p.x, x=1),
        dataclasses.replace(p, y=9),
        Box(corner=p).corner.x,
        Box(corner=p),
    ),
    lambda p: isinstance(p, Point),
)
def test_dataclasses(function):
    check(function, POINTS)


@cases(
    lambda r: (
        r["k"],
        r.get("n"),
        r.get("other"),
        r.get("other", 3),
        "k" in r,
        "z" in r,
        r["k"] in r,
        len(r),
    ),
    lambda r: r["n"] + 1,
    lambda r: r["tags"][0],
    lambda r: ({**r, "k": 1, "z": r["k"]}, r | {"n": 2}, dict(r, extra=True), dict(a=r["n"]), r.copy()),  # noqa: C408
    lambda r: ({name: r[name] for name in ("n", "k")}, {k: v for k, v in r.items() if k != "n"}, list(r)),
    lambda r: (dict(zip(["a", "b"], [r["k"], "c"])), tuple(r.values()), "{k}:{n}".format(**r)),  # noqa: B905
    lambda r: (
        "x" in r["tags"],
        r["tags"] == ["x"],
        r["tags"] == [],
        r["tags"] + ["z"],
        [r["k"], *r["tags"]],
    ),
    lambda r: r["tags"] or ["none"],
)
def test_dicts(function):
    check(function, DICTS)


@cases(
    lambda r: r["k"],
    lambda r: "k" in r,
    lambda r: list(r),
    lambda r: (r or {"k": "-", "n": 0, "tags": []})["k"],
)
def test_dicts_that_may_be_none(function):
    check(function, [*DICTS, None])


@cases(
    *(len, sum, min, max, any, all, bool),
    lambda xs: sum(xs) / len(xs),
    lambda xs: sum(x > 0 for x in xs),
    lambda xs: sum([x * 2 for x in xs if x > 0]),
    lambda xs: (xs[1:], xs[::-1], list(reversed(xs)), xs + xs, 1 in xs, 0.0 in xs),
    lambda xs: xs[0] - xs[-1],
    lambda xs: max(xs, default=None),
    lambda xs: [1 / x for x in xs],
    lambda xs: [(x, y) for x in xs for y in xs if x < y],
    lambda xs: [[y - x for y in xs if y] for x in xs],
    lambda xs: [x / xs[0] if x > 1 else x / xs[1] for x in xs],
    lambda xs: [(i, x) for i, x in enumerate(xs)],
)
def test_lists(function):
    check(function, INT_LISTS)
    check(function, FLOAT_LISTS)


@cases(
    len,
    sum,
    max,
    any,
    all,
    bool,
    lambda xs: xs[0],
    lambda xs: None in xs,
    lambda xs: [x + 1 for x in xs if x],
)
def test_lists_with_none(function):
    check(function, [[1, 2], None, [None, 2], [0, None], []])


def test_sorting_and_starting_sums():
    check(lambda xs: (sorted(xs), sorted(xs, reverse=True), sum(xs, -5)), INT_LISTS)
    check(lambda xs: sum(xs, 0.0), FLOAT_LISTS)


@cases(
    lambda rows: [(s.item, s.total) for s in rows if s.count],
    lambda rows: (rows[0], rows[-1].item, rows[1:]),
    lambda rows: len(rows[1]),
    lambda rows: max(s.price for s in rows),
    lambda rows: [item for item, count, _ in rows if count > 0],
)
def test_lists_of_records(function):
    check(function, [SALES, [], SALES[:1], [SALES[0], None]])


@cases(
    lambda n: NAMES[n],
    lambda n: (FLOATS, INTS, FLOATS[n], INTS[n]),
    lambda n: ("a", "b")[n],
    lambda n: {1: "one", -2: "two"}[n],
    lambda n: (list(range(n)), list(range(2, n, -2)), n in range(1, 4), [n * k for k in (1, 2.5)[:1]]),
    lambda n: list(range(0, 5, n)),
    functools.partial(operator.sub, 10),
    functools.partial(Sale, "x", price=2.0),
    Point,
    ORIGIN,
    ORIGIN.__call__,
)
def test_captured_things(function):
    check(function, SMALL)


def test_tuples_compare_like_pythons():
    check(
        lambda a, b, c, d: ((a, b) < (c, d), (a, b) == (c, d), max((a, b), (c, d))), *[[0, 1], ["a", "b"]] * 2
    )
    check(lambda a, b: (1, a) <= (1, b), [1, 2, None], [1, 2, None], hands_back=True)
    check(lambda a, b: ((a, 1) == (b, 1), (a,) < (b,), a in [b]), FLOATS, FLOATS, hands_back=True)


def test_values_of_any_type_can_be_moved_and_tested_for_none():
    anything = [Decimal("1.5"), "a", 2**80, None]
    check(lambda x, n: (n, x, x is None, x if n > 0 else None, [x, x]), anything, SMALL)


def test_a_comprehension_may_compute_many_values_that_build_on_each_other():
    def stirred(x):
        return (x * x + x // 3 + 7) % 1009

    def many(x):
        return stirred(stirred(stirred(stirred(x))))

    check(lambda items: [many(many(many(x))) + x for x in items if many(x) % 2], [[], [1, 2, 3], [-8, 900]])


@cases(
    lambda xs: [x * 100 // max([y * y for y in xs]) for x in xs],
    lambda xs: [x - xs[0] for x in xs if x > sum(xs) / len(xs)],
    lambda xs: [[x + y + max(xs) for y in xs[1:] if y > min(xs[1:])] for x in xs],
    lambda xs: [x + xs[3] for x in xs if x > 5],
    lambda xs: [xs[3] if x > 5 else x for x in xs],
)
def test_what_is_the_same_for_every_item_fails_only_if_an_item_needs_it(function):
    check(function, [[], [2], [1, 2, 3], [4, 9, 2, 7]])


def test_what_is_the_same_for_every_item_is_computed_once():
    def scaled(xs):
        squares = [x * x for x in xs]
        most, total = max(squares), sum(squares)
        return [x * most // total if x % 2 else squares[x % 7] for x in xs if x * x < most]

    rows = [list(range(30_000))]
    scaled_rows = sf.Pipeline(workers=0).create(rows).map(scaled)
    assert scaled_rows.collect() == list(map(scaled, rows))
    assert "sql: lifted" in scaled_rows.explain()


def test_reading_a_function_for_its_effects_does_not_change_what_is_lifted():
    def spread(n):
        return list(range(len(n) * 2))

    assert effects_of(spread, 1).pure
    check(spread, ["", "abc"])
