"""Relational statements, against plain Python loops."""

import random
from collections import Counter
from itertools import product

import pytest

from stratoflow.driver.job import rows_of, run_job
from stratoflow.errors import FunctionError
from stratoflow.pig.illustrate import illustrate
from stratoflow.pig.lowering import Plans
from stratoflow.plan.graph import walk
from stratoflow.plan.operators import Source
from tests.pig.lowering.support import MODES, Script

LOADS = "a = LOAD 'a' AS (k:int, x:int, id:int); b = LOAD 'b' AS (k:int, s:chararray);"
dice = random.Random(2)
A = [(dice.choice([None, *range(12)]), dice.choice([None, *range(5)]), i) for i in range(500)]
B = [(dice.choice([None, *range(6, 18)]), dice.choice([None, *"pq"])) for _ in range(30)]

in_every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def script(text, **inputs):
    return Script(LOADS + text, a=A, b=B, **inputs)


def low(value):
    return (value is not None, value)


@in_every_mode
@pytest.mark.parametrize("dense", ["", "DENSE"])
def test_rank(dense, mode):
    keys = sorted((low(row[0]), low(row[1])) for row in A)[::-1]
    keys = list(dict.fromkeys(keys)) if dense else keys
    expected = [(1 + keys.index((low(row[0]), low(row[1]))), *row) for row in A]
    rows = script(f"r = RANK a BY k DESC, x DESC {dense};").rows("r", mode)
    assert Counter(rows) == Counter(expected)
    assert [row[0] for row in rows] == sorted(row[0] for row in rows)


@in_every_mode
def test_row_numbers_follow_a_rank_of_shuffled_rows(mode):
    rows = script("d = DISTINCT a; r = RANK d BY id DESC; n = RANK r;").rows("n", mode)
    assert [row[:2] for row in rows] == [(place, place) for place in range(1, len(A) + 1)]


@in_every_mode
def test_order_by_a_boolean(mode):
    rows = script("r = ORDER (FOREACH a GENERATE (x > 2 ? true : false) AS big) BY big;").rows("r", mode)
    assert [big for (big,) in rows] == sorted((None if x is None else x > 2 for _, x, _ in A), key=low)


@in_every_mode
def test_a_scalar_keeps_the_order(mode):
    text = """n = FOREACH (GROUP b ALL) GENERATE COUNT_STAR(b) AS n;
        o = ORDER a BY id DESC; f = FILTER o BY id > n.n; l = LIMIT f n.n * 2;
        r = FOREACH l GENERATE id - n.n;"""
    assert script(text).rows("r", mode) == [(i - len(B),) for i in range(499, 499 - 2 * len(B), -1)]


def test_a_scalar_can_guard_what_would_fail():
    text = """n = FOREACH (GROUP b ALL) GENERATE COUNT_STAR(b) AS n;
        r = FOREACH a GENERATE (n.n < 0 ? id % x : 7);"""
    assert script(text).rows("r") == [(7,)] * len(A)


def test_a_dot_for_a_double_colon_is_pointed_out():
    with pytest.raises(FunctionError, match=r"more than one row; did you mean a::id\?"):
        script("j = CROSS a, b; r = FOREACH j GENERATE a.id;").rows("r")


def test_a_joined_relation_of_one_row_can_be_a_scalar():
    text = """m = FOREACH (GROUP a ALL) GENERATE MAX(a.id) AS id;
        r = FOREACH (JOIN a BY id, m BY id) GENERATE m.id;"""
    assert script(text).rows("r") == [(499,)]


@in_every_mode
@pytest.mark.parametrize(
    "clause",
    ["", "LEFT", "RIGHT", "FULL", "LEFT:replicated", ":merge", "FULL:skewed", "RIGHT:bloom"],
)
def test_join(clause, mode):
    how, _, strategy = clause.partition(":")
    pairs = [(p, q) for p, q in product(A, B) if p[0] is not None and p[0] == q[0]]
    lonely_left = [(p, (None, None)) for p in A if all(p is not x for x, _ in pairs)]
    lonely_right = [((None,) * 3, q) for q in B if q not in {y for _, y in pairs}]
    pairs += lonely_left * (how in ("LEFT", "FULL")) + lonely_right * (how in ("RIGHT", "FULL"))
    using = f"USING '{strategy}'" if strategy else ""
    rows = script(f"r = JOIN a BY k + 0 {how}, b BY k {using};").rows("r", mode)
    assert Counter(rows) == Counter(p + q for p, q in pairs)


@in_every_mode
def test_cogroup_keeps_null_keys_apart(mode):
    text = "r = FOREACH (COGROUP a BY k, b BY k) GENERATE group, COUNT_STAR(a), COUNT_STAR(b);"
    left, right = Counter(row[0] for row in A), Counter(row[0] for row in B)
    expected = [(key, left[key], right[key]) for key in {*left, *right} - {None}]
    expected += [(None, left[None], 0), (None, 0, right[None])]
    assert Counter(script(text).rows("r", mode)) == Counter(expected)


@in_every_mode
def test_cube_tells_a_null_number_from_a_subtotal(mode):
    text = "r = FOREACH (CUBE a BY CUBE(k), ROLLUP(x)) GENERATE FLATTEN(group), COUNT_STAR(cube);"
    expected = Counter()
    for keep_k, keep_x in product([True, False], repeat=2):
        counts = Counter((k if keep_k else None, x if keep_x else None) for k, x, _ in A)
        expected.update((*key, count) for key, count in counts.items())
    assert Counter(script(text).rows("r", mode)) == expected


@in_every_mode
def test_distinct_of_bags_and_maps(mode):
    rows = [
        ([(1,), (2,)], [("p", 1), ("q", 2)]),
        ([(2,), (1,)], [("q", 2), ("p", 1)]),
        ([(1,)], [("p", 1), ("q", 2)]),
        (None, None),
        (None, None),
    ]
    found = Script("c = LOAD 'c' AS (b:{(n:int)}, m:map[int]); r = DISTINCT c;", c=rows).rows("r", mode)
    assert sorted(len(bag or ()) for bag, _ in found) == [0, 1, 2]


@in_every_mode
def test_a_random_key_puts_each_row_in_one_group(mode):
    text = """g = GROUP a BY (int)(RANDOM() * 4);
        r = FOREACH g { d = DISTINCT a.id; GENERATE group, COUNT_STAR(a), COUNT(d); };"""
    rows = script(text).rows("r", mode)
    assert sorted(row[0] for row in rows) == [0, 1, 2, 3]
    assert sum(row[1] for row in rows) == len(A)
    assert all(row[1] == row[2] for row in rows)


def test_every_reader_of_a_sample_sees_the_same_one():
    text = "s = SAMPLE a 0.5; t = FOREACH s GENERATE id; r = JOIN s BY id FULL, t BY id;"
    rows = script(text).rows("r")
    assert 150 < len(rows) < 350
    assert all(row[2] == row[3] for row in rows)


def test_a_later_filter_does_not_hide_a_failed_assertion():
    with pytest.raises(FunctionError, match=r"(?s)ASSERT a at script.pig:1.*too late.*499"):
        script("ASSERT a BY id < 499, 'too late'; r = FILTER a BY id < 3;").rows("r")


def test_flatten_of_an_untyped_value_looks_at_what_it_holds():
    text = """m = FOREACH (LIMIT a 1) GENERATE ['bag'#{(1), (2)}, 'none'#{}, 'text'#'p'] AS m;
        r = FOREACH m GENERATE FLATTEN(m#'bag'), FLATTEN(m#'text');
        n = FOREACH m GENERATE FLATTEN(m#'none');"""
    assert script(text).lines("r") == ["(1,p)", "(2,p)"]
    assert script(text).lines("n") == []


def test_rows_without_a_schema():
    rows = [[b"b", b"2", b"x"], [b"a"], [b"b", b"2", b"x"], [b"b", b"1"]]
    text = """c = LOAD 'c'; d = DISTINCT c; o = ORDER d BY $0 DESC, $1 ..; r = RANK o;
        g = FOREACH (GROUP c BY *) GENERATE COUNT(c), FLATTEN(group);"""
    assert Script(text, c=rows).lines("r") == ["(1,b,1)", "(2,b,2,x)", "(3,a)"]
    assert sorted(Script(text, c=rows).lines("g")) == ["(1,a)", "(1,b,1)", "(2,b,2,x)"]


def test_inputs_are_opened_only_when_needed_and_once_a_run():
    checked = script("unused = LOAD 'missing'; p = FILTER a BY x > 1; r = UNION p, a; a = LOAD 'missing';")
    assert checked.opened == []
    node = Plans().table(checked.aliases.get("r")).node
    assert checked.opened == ["a"]
    assert sum(isinstance(each, Source) for each in walk([node])) == 1


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("r = FILTER (ORDER a BY k PARALLEL 3) BY x > 0;", 3),
        ("r = LIMIT (ORDER a BY k PARALLEL 3) 5;", None),
        ("r = FILTER a BY x > 0 PARALLEL 3;", None),
    ],
)
def test_parallel_is_that_of_the_last_shuffle(text, parts):
    assert script(text).aliases.get("r").parallel == parts


def test_a_long_script():
    steps = "".join(
        f"a = FOREACH a GENERATE k, x, id + 1 AS id; a = FILTER a BY id != {-i};" for i in range(250)
    )
    assert script(steps).rows("a") == [(k, x, i + 250) for k, x, i in A]


def test_many_scalars_in_turn():
    text = "n = LIMIT (FILTER a BY id == 1) 1;" + "a = FOREACH a GENERATE id + n.id AS id;" * 120
    assert script(text).rows("a") == [(i + 120,) for _, _, i in A]


def test_long_expressions():
    added = " + ".join(["id"] * 400)
    whens = " ".join(f"WHEN {n} THEN 1000 % id" for n in range(1, 200))
    text = (
        f"r = FOREACH (FILTER a BY {added} < 100000) GENERATE {added}, (CASE id + x * 0 {whens} ELSE -1 END);"
    )
    expected = [(400 * i, None if x is None else 1000 % i if 0 < i < 200 else -1) for _, x, i in A[:250]]
    assert script(text).rows("r") == expected


def test_wide_rows():
    names = [f"f{index}" for index in range(1000)]
    text = f"""w = LOAD 'w' AS ({", ".join(f"{name}:int" for name in names)});
        v = FOREACH w GENERATE {", ".join(names[::-1])}; r = JOIN w BY f0, v BY f0;"""
    row = tuple(range(1000))
    assert Script(text, w=[row]).rows("r") == [row + row[::-1]]


def test_illustrate_shows_each_relation_on_the_way():
    def collect(nodes):
        results, _ = run_job(nodes, MODES["default"], {})
        return [rows_of(results[node]) for node in nodes]

    text = "c = LOAD 'c' AS (n:int); d = FOREACH c GENERATE n * 10 AS m; r = FILTER d BY m < 0;"
    relation = Script(text, c=[(n,) for n in range(1, 9)]).aliases.get("r")
    lines = [line for line in illustrate(relation, collect).splitlines() if line.strip("-")]
    assert lines == [
        *["| c | n: int |", "|   | 1      |", "|   | 2      |", "|   | 3      |", "|   | 4      |"],
        *["| d | m: int |", "|   | 10     |", "|   | 20     |", "|   | 30     |", "|   | 40     |"],
        *["| r | m: int |", "No row reaches r from the first 2,000 of each input."],
    ]


def test_a_constant_null_may_go_where_a_function_takes_part_of_a_text():
    found = "INDEXOF(REGEX_EXTRACT(' ', '(a)', 1), s, 0), INDEXOF((chararray)null, s, 1), INDEXOF('ab', s, 1)"
    script = Script(f"a = LOAD 'a' AS (s:chararray); r = FOREACH a GENERATE {found};", a=[("b",)])
    assert script.rows("r") == [(None, None, 1)]
