import pickle

import pytest

from stratoflow.pig.errors import suggest
from tests.pig.syntax.support import refusal


def test_an_error_shows_its_place_and_remedy():
    error = refusal("a = LOAD 'x';\r\n\tb = FILTR a BY x;")
    assert str(error).split("\n") == [
        "s.pig:2:6: Expected an operator such as LOAD, FILTER or FOREACH, but found FILTR.",
        "        b = FILTR a BY x;",
        "            ^",
        "Did you mean FILTER?",
    ]
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


# The error must point at the ‸.
@pytest.mark.parametrize(("marked", "advice"), [
    ("b = FILTER a BY x ‸= 1;", "Write =="),
    ("b = FILTER a BY (x ‸= 1);", "Write =="),
    ("b = FILTER a BY x ‸<> 1;", "!="),
    ("b = FILTER a BY x ‸&& y;", "AND"),
    ("b = FILTER a BY x ‸NOT IN (1);", "NOT x IN"),
    ("b = FILTER a BY x ‸MATCHS 'a';", "MATCHES"),
    ("b = FILTER a BY x MATCHES 'a‸\\d';", "\\\\d"),
    ("a = LOAD 'x'‸\nb = DISTINCT a;", "semicolon"),
    ("b = a‸\nDUMP b;", "semicolon"),
    ("a = LOAD 'x'‸ -- end\n", "semicolon"),
    ("b = FOREACH a { c = d‸\n e = f; GENERATE c; }", "semicolon"),
    ('a = LOAD ‸"x";', "single quotes"),
    ("a = LOAD ‸‘x’;", "straight"),
    ("a = LOAD ‸'x;\nb = LOAD 'y';", "not closed"),
    ("a = LOAD 'x'; ‸/* c", "never closed"),
    ("a = LOAD 'x' ‸USNG P;", "USING"),
    ("a = LOAD 'x' AS (a) ‸USING P;", "before AS"),
    ("a = LOAD 'x' AS (s:‸string);", "chararray"),
    ("a = LOAD 'x' AS (s:‸chararry);", "CHARARRAY"),
    ("a = LOAD 'x' AS (s ‸int);", "s:int"),
    ("a = LOAD 'x' AS (b:{‸int});", "holds tuples"),
    ("‸input = LOAD 'x';", "reserved word"),
    ("‸LOAD 'x';", "Name the result"),
    ("‸STOER a INTO 'x';", "STORE"),
    ("‸dmp a", "DUMP"),
    ("‸%declar a 1", "%declare"),
    ("b = FOREACH a ‸GENRATE x;", "GENERATE"),
    ("b = FOREACH a { ‸GENRATE x; }", "GENERATE"),
    ("b = FOREACH a { c = ‸DISTINT x; GENERATE c; }", "DISTINCT"),
    ("b = FOREACH a { c = ‸GROUP x BY y; GENERATE c; }", "A block allows"),
    ("b = FOREACH a GENERATE x ‸? 1 : 0;", "brackets"),
    ("b = FOREACH a GENERATE (x ‸> 1) ? 1 : 0;", "(condition ? true : false)"),
    ("b = FOREACH a GENERATE F(‸FLATTEN(x));", "whole item"),
    ("b = FOREACH a GENERATE ‸int(x);", "(int)value"),
    ("b = LIMIT a ‸3000000000;", "3000000000L"),
    ("b = ORDER a BY ‸SIZE(x);", "FOREACH first"),
    ("b = JOIN a BY x, c BY y USING ‸'replicate';", "replicated"),
    ("b = JOIN a BY x, c BY y ‸LEFT;", "before the comma"),
    ("b = JOIN a BY x LEFT, c BY y, ‸d BY z;", "two at a time"),
    ("SPLIT a INTO b IF x‸;", "FILTER"),
    ("DEFINE c `x` SHIP('a') ‸SHIP('b');", "twice"),
    ("SET a = ‸b", "SET key 'value'"),
    ("‸cp a", "FROM TO"),
    ("explain ‸-breif a", "-brief"),
])  # fmt: skip
def test_near_misses(marked, advice):
    error = refusal(marked.replace("‸", ""))
    lines = marked.partition("‸")[0].split("\n")
    assert (error.at.line, error.at.column) == (len(lines), len(lines[-1]) + 1)
    assert advice in f"{error.message} {error.remedy}"


def test_a_long_line_is_cut_around_the_caret():
    _, text, caret = str(refusal("b = UNION " + "a, " * 500 + "7" + ", a" * 500 + ";")).split("\n")
    assert len(text) < 140
    assert text[caret.index("^")] == "7"


def test_control_characters_are_shown_escaped():
    assert "\x1b" not in str(refusal("a = \x1b[2J;"))


def test_suggest():
    assert suggest("People", ["people", "peoples"]) == "Did you mean people?"
    assert suggest("hieght", ["age", "height"]) == "Did you mean height?"
    assert suggest("city", ["age", "height"]) is None
