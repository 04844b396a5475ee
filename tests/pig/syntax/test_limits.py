import pytest

from stratoflow.pig.syntax import limits
from tests.pig.syntax.support import parse, refusal

NESTED = {
    "brackets": lambda n: f"b = FILTER a BY {'(' * n}x{')' * n};",
    "calls": lambda n: f"b = FILTER a BY {'F(' * n}x{')' * n};",
    "sums": lambda n: f"b = FILTER a BY {'(x OR x > 1 + 2 * ' * n}x{' ? x : x)' * n};",
    "conditionals": lambda n: f"b = FILTER a BY {'(x ? 1 : ' * n}x{')' * n};",
    "cases": lambda n: f"b = FILTER a BY {'CASE WHEN x == ' * n}x{' THEN 1 END' * n};",
    "signs": lambda n: f"b = FILTER a BY {'- ' * n}x;",
    "casts": lambda n: f"b = FILTER a BY {'(int)' * n}x;",
    "dots": lambda n: f"b = FILTER a BY x{'.x' * n};",
    "bags": lambda n: f"b = FILTER a BY {'{' * n}x{'}' * n};",
    "maps": lambda n: "b = FILTER a BY " + "['k'#" * n + f"1{']' * n};",
    "types": lambda n: f"b = LOAD 'x' AS ({'t:(' * n}x{')' * n});",
    "relations": lambda n: f"b = DISTINCT {'(GROUP ' * n}a{' ALL)' * n};",
}


@pytest.mark.parametrize("kind", NESTED)
def test_nesting(kind):
    assert len(parse(NESTED[kind](limits.NESTING - 2))) == 1
    assert "100 levels" in refusal(NESTED[kind](5_000)).message


def test_long_chains_stay_flat():
    terms = range(1_000)
    condition = lambda text: parse(f"b = FILTER a BY {text};")[0].value.condition
    assert len(condition(" OR ".join(f"x == {n}" for n in terms)).operands) == 1_000
    assert len(condition(f"x IN {tuple(terms)}").choices) == 1_000
    assert len(condition(" - ".join("x" for _ in terms)).rest) == 999
    assert len(parse(f"a = LOAD 'x' AS ({', '.join(f'f{n}:int' for n in terms)});")[0].value.schema) == 1_000
    assert len(parse("a = FILTER a BY $P;\n" * 1_000, "P=x")) == 1_000


def macro_tower(height, body):
    levels = [f"DEFINE m{n + 1}() RETURNS void {{ {body.format(n)} }}" for n in range(height)]
    return "DEFINE m0() RETURNS void {}" + "\n".join(levels) + f"m{height}();"


@pytest.mark.parametrize(("text", "limit"), [
    (macro_tower(25, "m{0}(); m{0}();"), "5,000 calls"),
    (macro_tower(40, "m{0}();"), "30 levels"),
    ("%declare A x\n" + "%declare A $A$A\n" * 60, "1,000,000 characters to one value"),
    ("%declare A x\n" + "%declare A $A$A\n" * 19 + "$A " * 100, "10,000,000 characters to one script"),
    ("%declare A x\n" + "%declare A $A$A\n" * 19 + "%declare B $A\n" * 100, "10,000,000 characters in all"),
    (f"b = LIMIT a {'9' * 5_000}BI;", "1,000 digits"),
    ("b = LIMIT a 1e99999999999999999999BD;", "exponent"),
    (f"b = LIMIT a ${'9' * 5_000};", "nine digits"),
], ids=lambda value: value[:30])  # fmt: skip
def test_growth_is_refused(text, limit):
    assert limit in refusal(text).message
