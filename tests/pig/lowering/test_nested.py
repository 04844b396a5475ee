"""Nested blocks, against plain Python loops: over groups and over stored bags."""

import math
import random
from collections import Counter, defaultdict
from decimal import Decimal, localcontext
from itertools import groupby

import pytest

from tests.pig.lowering.support import MODES, Script

LOAD = "a = LOAD 'a' AS (k:int, x:int, s:chararray, id:int);"
dice = random.Random(1)
ROWS = [
    (
        dice.choice([None, 0, 0, 0, *range(25)]),
        dice.choice([None, *range(9)]),
        dice.choice([None, *"pqrs"]),
        i,
    )
    for i in range(600)
]
GROUPS = defaultdict(list)
for row in ROWS:
    GROUPS[row[0]].append(row)


def low(value):
    return (value is not None, value)


def by_x_down(rows):
    return sorted(rows, key=lambda row: low(row[1]), reverse=True)


def big(rows):
    return [row for row in rows if row[1] is not None and row[1] > 6]


def total(values):
    present = [value for value in values if value is not None]
    return sum(present) if present else None


# A block, and the rows that it makes of a key and its group.
BLOCKS = {
    "top three": (
        "o = ORDER a BY x DESC, id; l = LIMIT o 3; GENERATE FLATTEN(l);",
        lambda k, rows: by_x_down(rows)[:3],
    ),
    "top three as a bag": (
        "o = ORDER a BY x DESC, id; l = LIMIT o 3; GENERATE group, l.id;",
        lambda k, rows: [(k, [(row[3],) for row in by_x_down(rows)[:3]])],
    ),
    "best beside aggregates": (
        "o = ORDER a BY x DESC, id; l = LIMIT o 2; d = DISTINCT a.s;"
        "GENERATE group, FLATTEN(l.id), SUM(a.x), COUNT_STAR(d), SUM(l.x);",
        lambda k, rows: [
            (k, row[3], total(r[1] for r in rows), len({r[2] for r in rows}), total(r[1] for r in best))
            for best in [by_x_down(rows)[:2]]
            for row in best
        ],
    ),
    "two distincts": (
        "xs = DISTINCT a.x; ss = DISTINCT a.s; GENERATE group, COUNT(xs), COUNT_STAR(ss), COUNT_STAR(a);",
        lambda k, rows: [(k, len({r[1] for r in rows} - {None}), len({r[2] for r in rows}), len(rows))],
    ),
    "distinct of a filter that empties groups": (
        "f = FILTER a BY x > 6; d = DISTINCT f.s; GENERATE group, COUNT_STAR(d), d;",
        lambda k, rows: [
            (k, len(d), d) for d in [[(s,) for s in sorted({r[2] for r in big(rows)}, key=low)]]
        ],
    ),
    "two orders": (
        "up = ORDER a BY id; down = ORDER a BY id DESC; GENERATE up.id, down.id;",
        lambda k, rows: [([(r[3],) for r in rows], [(r[3],) for r in rows[::-1]])],
    ),
    "limit then order": (
        "o = ORDER a BY id DESC; l = LIMIT o 4; p = ORDER l BY s, id; GENERATE group, p.id;",
        lambda k, rows: [(k, [(r[3],) for r in sorted(rows[-4:], key=lambda r: (low(r[2]), r[3]))])],
    ),
    "limit of none": ("l = LIMIT a 0; GENERATE group, COUNT_STAR(l);", lambda k, rows: [(k, 0)]),
    "foreach, distinct, order and limit": (
        "f = FOREACH a GENERATE x % 3 AS r; d = DISTINCT f; o = ORDER d BY r DESC; l = LIMIT o 2;"
        "GENERATE group, FLATTEN(l);",
        lambda k, rows: [
            (k, r) for r in sorted({None if r[1] is None else r[1] % 3 for r in rows}, key=low)[::-1][:2]
        ],
    ),
    "flatten of a filter": (
        "f = FILTER a BY x > 6; o = ORDER f BY id; GENERATE FLATTEN(o.id), COUNT_STAR(a);",
        lambda k, rows: [(row[3], len(rows)) for row in big(rows)],
    ),
    "cross": (
        "f = FILTER a BY x > 6; d = DISTINCT a.s; c = CROSS f, d; GENERATE group, COUNT_STAR(c);",
        lambda k, rows: [(k, len(big(rows)) * len({r[2] for r in rows}))],
    ),
    "flatten inside": (
        "f = FOREACH a GENERATE id, FLATTEN(TOBAG(1, 2)) AS n; GENERATE group, SUM(f.n);",
        lambda k, rows: [(k, 3 * len(rows))],
    ),
    "shorthand for the bag's fields": (
        "twice = x * 2; f = FILTER a BY twice > 12; GENERATE group, COUNT_STAR(f);",
        lambda k, rows: [(k, len(big(rows)))],
    ),
}


def counted(rows):
    return Counter(map(repr, rows))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", BLOCKS)
def test_block_over_groups(name, mode):
    block, loop = BLOCKS[name]
    script = Script(f"{LOAD} g = GROUP a BY k; r = FOREACH g {{ {block} }};", a=ROWS)
    expected = [row for key, rows in GROUPS.items() for row in loop(key, rows)]
    assert counted(script.rows("r", MODES[mode])) == counted(expected)


@pytest.mark.parametrize("mode", ["default", "cramped"])
@pytest.mark.parametrize("name", BLOCKS)
def test_block_over_one_group_keeps_its_order(name, mode):
    block, loop = BLOCKS[name]
    script = Script(f"{LOAD} g = GROUP a ALL; r = FOREACH g {{ {block} }};", a=ROWS)
    assert script.rows("r", MODES[mode]) == loop("all", ROWS)


@pytest.mark.parametrize("name", BLOCKS)
def test_block_over_stored_bags(name):
    block, loop = BLOCKS[name]
    load = "s = LOAD 's' AS (k:int, a:{(k:int, x:int, s:chararray, id:int)});"
    text = f"{load} r = FOREACH s {{ {block.replace('group', 'k')} }};"
    expected = [row for key, rows in GROUPS.items() for row in loop(key, rows)]
    assert Script(text, s=list(GROUPS.items())).rows("r") == expected


@pytest.mark.parametrize("mode", MODES)
def test_flattened_groups_stay_together_and_in_order(mode):
    text = "r = FOREACH (GROUP a BY k) { o = ORDER a BY id DESC; GENERATE FLATTEN(o), COUNT_STAR(a); };"
    rows = Script(LOAD + text, a=ROWS).rows("r", MODES[mode])
    runs = [(key, [row[:4] for row in run]) for key, run in groupby(rows, lambda row: row[0])]
    assert counted(runs) == counted((key, rows[::-1]) for key, rows in GROUPS.items())


@pytest.mark.parametrize(
    "statements",
    [
        "r = FOREACH g { d = DISTINCT a.s; GENERATE group, COUNT(d), SUM(a.x); };",
        "r = FOREACH g { f = FILTER a BY x > 1; GENERATE COUNT(f); };",
        "r = FOREACH g { o = ORDER a BY x; GENERATE FLATTEN(o); };",
        "r = FOREACH g { o = ORDER a BY x; l = LIMIT o 3; GENERATE group, FLATTEN(l); };",
        "r = FOREACH g { o = ORDER a BY x; l = LIMIT o 3; GENERATE AVG(l.x); };",
        "r = FOREACH g GENERATE FLATTEN(a), MAX(a.x);",
        "f = FILTER g BY COUNT(a) > 2; r = FOREACH f GENERATE FLATTEN(a);",
        "p = FOREACH g GENERATE group, a.x AS xs; r = FOREACH p GENERATE SUM(xs);",
        "n = FOREACH (GROUP a ALL) GENERATE COUNT(a) AS n; r = FOREACH g GENERATE COUNT(a) / n.n;",
        "p = FOREACH g GENERATE COUNT(a); q = FOREACH g GENERATE MAX(a.id); r = UNION p, q;",
    ],
)
@pytest.mark.parametrize("grouping", ["GROUP a BY k", "GROUP a ALL", "COGROUP a BY k, b BY x + 1"])
def test_no_bag_is_built(grouping, statements):
    text = f"{LOAD} b = LOAD 'a' AS (k:int, x:int, s:chararray, id:int); g = {grouping}; {statements}"
    script = Script(text, a=ROWS)
    assert "group by sorting" not in script.explain("r")
    assert len(script.rows("r")) == len(script.rows("r", MODES["unoptimized"]))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_top_with_ties_nulls_and_nan(direction, mode):
    values = [None, -math.inf, -1.5, 2.0, math.inf, math.nan]
    draw = random.Random(3)
    drawn = [(draw.randrange(60), draw.randrange(len(values)), index) for index in range(400)]
    text = f"""a = LOAD 'a' AS (k:int, v:double, id:int);
        g = GROUP a BY k;
        r = FOREACH g {{ o = ORDER a BY v {direction}; l = LIMIT o 2; GENERATE FLATTEN(l.id); }};"""
    ranked = sorted(drawn, key=lambda row: row[1], reverse=direction == "DESC")
    expected = [(row[2],) for key in range(60) for row in [x for x in ranked if x[0] == key][:2]]
    assert Script(text, a=[(k, values[v], i) for k, v, i in drawn]).rows("r", MODES[mode]) == expected


def test_top_of_each_group_is_one_sort():
    text = "r = FOREACH (GROUP a BY k) { o = ORDER a BY x; l = LIMIT o 3; GENERATE FLATTEN(l); };"
    plan = Script(LOAD + text, a=ROWS).explain("r")
    assert plan.count("sort") == plan.count("Stage") == 1


@pytest.mark.parametrize("mode", ["default", "unoptimized"])
def test_a_random_value_is_drawn_once_for_each_item(mode):
    block = "f = FOREACH a GENERATE RANDOM() AS r; o = ORDER f BY r; GENERATE f, o, MIN(f.r);"
    [(drawn, ordered, least)] = Script(f"{LOAD} r = FOREACH (GROUP a ALL) {{ {block} }};", a=ROWS).rows(
        "r", MODES[mode]
    )
    assert len(set(drawn)) == len(ROWS)
    assert ordered == sorted(drawn)
    assert (least,) == ordered[0]


def test_a_filtered_group_cannot_make_a_nested_operator_fail():
    text = """g = FILTER (GROUP a BY k) BY group != 0;
        r = FOREACH g { f = FOREACH a GENERATE id % k; d = DISTINCT f; GENERATE COUNT(d); };"""
    assert len(Script(LOAD + text, a=ROWS).rows("r")) == len(GROUPS) - 2


@pytest.mark.parametrize(
    "statements",
    [
        "r = FOREACH g GENERATE FLATTEN(TOP(2, 3, a));",
        "r = FOREACH g { f = FILTER a BY x > one.mean; GENERATE group, COUNT(f), SUM(a.x) / one.mean; };",
        "r = FOREACH g { f = FILTER a BY x > one.mean; d = DISTINCT f.s; GENERATE group, FLATTEN(d); };",
        "r = FOREACH (FILTER g BY AVG(a.x) > one.mean) GENERATE group, COUNT(a);",
        "r = FOREACH g { b = FOREACH a GENERATE (bigdecimal)x; GENERATE SUM(b), AVG(b), MIN(b), MAX(b); };",
    ],
)
def test_top_scalars_and_big_numbers_build_no_bag(statements):
    one = "one = FOREACH (GROUP a ALL) GENERATE AVG(a.x) AS mean; g = GROUP a BY k;"
    script = Script(LOAD + one + statements, a=ROWS)
    assert "group by sorting" not in script.explain("r")
    assert sorted(script.lines("r")) == sorted(script.lines("r", MODES["unoptimized"])) != []


@pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
def test_sums_of_big_numbers_are_exact(mode):
    texts = ["1.50", "-0.125", "1E+3", "9" * 36, "9" * 36, "-1" + "0" * 50, "1E-40", "0." + "7" * 36]
    text = "r = FOREACH (GROUP (LOAD 'a' AS (n:bigdecimal)) ALL) GENERATE SUM($1), MIN($1), MAX($1);"
    numbers = [Decimal(each) for each in texts]
    with localcontext(prec=200):
        expected = sum(numbers), min(numbers), max(numbers)
    assert repr(Script(text, a=[(n,) for n in [*numbers, None]]).rows("r", mode)) == repr([expected])
