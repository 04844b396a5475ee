"""Random nested blocks give the same rows as operators of the plan and as expressions over lists."""

import random

import pytest

from tests.pig.conformance.run import compare
from tests.pig.lowering.support import MODES, Script

LOADS = """a = LOAD 'a' AS (k:int, x:int, s); b = LOAD 'b' AS (k:int, x:int, s);
    one = FOREACH (GROUP b ALL) GENERATE MAX(b.x) AS x;"""
GROUPINGS = [
    "GROUP a BY k",
    "GROUP a ALL",
    "GROUP a BY (k, s)",
    "GROUP a BY ToDate((long)k)",
    "GROUP a BY TOTUPLE(TOBAG(k))",
    "COGROUP a BY k, b BY k",
    "COGROUP a BY (k, s) INNER, b BY (k, s)",
    "COGROUP a BY s, b BY (chararray)s INNER",
    "FILTER (GROUP a BY k) BY COUNT(a) > 3",
    "FILTER (COGROUP a BY x, b BY x) BY group > 1 OR IsEmpty(b)",
]
OPERATORS = [
    "{new} = FILTER {old} BY x > {n};",
    "{new} = FILTER {old} BY x < one.x - {n};",
    "{new} = DISTINCT {old};",
    "{new} = ORDER {old} BY s DESC, x;",
    "{new} = ORDER {old} BY x DESC, s, k; {new} = LIMIT {new} {n};",
    "{new} = FOREACH {old} GENERATE k, x / 2 AS x, s;",
    "{new} = FOREACH {old} GENERATE 1 AS k, 7 % (x + 1) AS x, UPPER(s) AS s;",
    "{new} = FOREACH {old} GENERATE k, FLATTEN(TOBAG(x, {n})) AS x, s;",
]
ITEMS = [
    "group",
    "{bag}",
    "{bag}.s",
    "COUNT({bag})",
    "SUM({bag}.x) + one.x",
    "MAX({bag}.x)",
    "(IsEmpty({bag}) ? -1.0 : AVG({bag}.x))",
    "FLATTEN({bag}.x)",
    "FLATTEN({bag}.s)",
    "FLATTEN((IsEmpty({bag}) ? null : {bag}.k))",
]


def rows(dice, count):
    values = [None, 0, 1, 2, 3, 4]
    return [(dice.choice(values), dice.choice(values), dice.choice([None, b"p", b"q"])) for _ in range(count)]


def script(dice):
    grouping = dice.choice(GROUPINGS)
    bags, block = ["a", "b"] if "COGROUP" in grouping else ["a"], ""
    for index in range(dice.randint(1, 4)):
        block += dice.choice(OPERATORS).format(
            new=f"n{index}", old=dice.choice(bags[-2:]), n=dice.randrange(4)
        )
        bags.append(f"n{index}")
    chosen = dice.sample(ITEMS, dice.randint(1, 3))
    items = [f"{item.format(bag=dice.choice(bags[-3:]))} AS f{index}" for index, item in enumerate(chosen)]
    return f"g = {grouping}; r = FOREACH g {{ {block} GENERATE {', '.join(items)}; }};"


@pytest.mark.parametrize("seed", range(50))
def test_the_optimizer_changes_no_answer(seed):
    dice = random.Random(seed)
    text = script(dice)
    made = Script(LOADS + text, a=rows(dice, 20), b=rows(dice, 8))
    mode = dice.choice(["default", "default", "partitioned"])
    expected, actual = ("\n".join(made.lines("r", MODES[each])) for each in ("unoptimized", mode))
    assert compare(expected, actual, ordered=False) is None, text
