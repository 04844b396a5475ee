"""Expected values are those of java.util.regex."""

import random

import pytest

from stratoflow.pig import types as t
from tests.pig.functions.support import TEXTS, Table, call, lift, shown

PATTERNS = [
    ",", "ab", r"\s", r"\s+", "[ ,]", "a*", "", r"\|", "(a)|(b)", "(a*)(b)?", r"(\w+) (\w+)",
    r"([a-z]+)(\d+)?", "(.*)", ".*b.*", r"^a|b$", r"\b(\w)", r"(?i)(HELLO|É)", r"(\p{L}+)",
    r"([^\x00-\x7F])", r"(a|ab)(b*)", r"(?:(a)|b)+", r"(.)\1", "'|\\{", r"(a*)*",
]  # fmt: skip
_random = random.Random(2)
SUBJECTS = TEXTS + ["".join(_random.choices("aab ,1é\n", k=_random.randrange(7))) for _ in range(120)]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_sql_forms_agree(pattern):
    table = Table.crossing("s:chararray", SUBJECTS)
    [s] = table.fields
    results = [t.matches(s, lift(pattern)), call("REGEX_EXTRACT_ALL", s, pattern)]
    results += [call("REGEX_EXTRACT_ALL", s, pattern, options=["false"])]
    results += [call("REGEX_EXTRACT", s, pattern, group) for group in (0, 1, 2)]
    results += [call("REPLACE", s, pattern, replacement) for replacement in ("", r"<$0\\\$>", "$1")]
    results += [call("STRSPLIT", s, pattern, limit) for limit in (0, -1, 1, 2)]
    results += [call("REGEX_SEARCH", s, pattern)] if "(" in pattern else []
    assert set(table.values(t.make_tuple(results))[0]) == {None}


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("(?i)(?=.*world)hello.*", "Hello World", "Hello"),
        (r"\w+", "Zebra", "straße"),
        (r"(?U)\w+", "straße", "a b"),
        (r"\p{L}+", "東京", "a😀"),
        (r"\p{IsCyrillic}\p{InGreek}", "дλ", "λд"),
        ("(?i)éCLAIR", "éclair", "Éclair"),
        ("(?iu)É", "é", "e"),
        ("a(?i)b|c", "C", "Ab"),
        (r"\p{Alpha}++\p{Digit}", "ab1", "é1"),
        ("a++a|b", "b", "aa"),
        (r"\Qa.b\E.", "a.bc", "axbc"),
        ("[a-z&&[^a-m]]", "x", "b"),
        (r"[]\d-]+", "]-1", "a"),
        (r"(?<x>.)\k<x>", "aa", "ab"),
        (r".*(?<=\d{1,2}|ab)x", "1x", "bx"),
        (".", "😀", "\r"),
        ("(?s).", "\r", ""),
        ("a$\r\n", "a\r\n", "a"),
        (r"(?x) a \  b # note", "a b", "ab"),
        (r"\x41\u0042\0103\cA\x{1F600}", "ABC\x01😀", "ABC"),
    ],
)
def test_java_syntax(pattern, matching, other):
    table = Table("s:chararray, p:chararray", [(matching, pattern), (other, pattern)])
    s, p = table.fields
    assert table.values(t.matches(s, lift(pattern))) == table.values(t.matches(s, p)) == [True, False]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "never closed"),
        ("a)", "closes nothing"),
        ("*a", "nothing to repeat"),
        ("[z-a]", "backwards"),
        (r"\y", "unknown escape"),
        ("(" * 5000, "nests"),
        (r"\p{Nope}", "not supported"),
        ("(?<=a+)b", "look-behind"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_patterns_are_refused_before_any_row(pattern, message):
    with pytest.raises(t.PigTypeError, match=message):
        t.matches(Table("s:chararray", [("a",)]).fields[0], lift(pattern))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("REGEX_EXTRACT", ("ab12cd345", r"([a-z]+)(\d+)", 2), "12"),
        ("REGEX_EXTRACT", ("x", "(x)", 2), None),
        ("REGEX_EXTRACT_ALL", ("x", r"([a-z]+)(\d+)?"), "(x,)"),
        ("REGEX_EXTRACT_ALL", ("x y", "(x)"), None),
        ("REGEX_SEARCH", ("ab12cd345", r"(\d+)"), "{(12),(345)}"),
        ("REGEX_SEARCH", ("ab", r"(\d+)"), None),
        ("REPLACE", ("ab12cd345", r"([a-z]+)(\d+)", "$2:$10"), "12:ab0345:cd0"),
        ("REPLACE", ("baac", "a*?", "-"), "-b-a-a-c-"),
        ("REPLACE", ("a", "(", "-"), None),
        ("REPLACE", ("a", "a", "$"), None),
        ("STRSPLIT", (",a,,b,,", ","), "(,a,,b)"),
        ("STRSPLIT", (",a,,b,,", ",", -1), "(,a,,b,,)"),
        ("STRSPLIT", ("a,b,c", ",", 2), "(a,b,c)"),
        ("STRSPLIT", ("abc", ""), "(a,b,c)"),
        ("STRSPLIT", ("a\tb c",), "(a,b,c)"),
        ("STRSPLITTOBAG", ("ab12cd345", r"\d", 2), "{(ab),(2cd345)}"),
    ],
)
def test_results(name, arguments, expected):
    assert shown(call(name, *arguments)) == expected


def test_usual_patterns_never_reach_python():
    table = Table.crossing("s:chararray", [None, "", "10.0.0.1 - “x” [a b] 200", "a,b,,"])
    [s] = table.fields
    log = r"^(\S+) (\S+) (.*) \[([^\]]+)\] (\d{3})$"
    results = [t.matches(s, lift(log)), call("REGEX_EXTRACT_ALL", s, log), call("REGEX_EXTRACT", s, log, 4)]
    results += [
        call("REPLACE", s, r"\W+", " "),
        call("STRSPLIT", s, r"\s+"),
        call("STRSPLITTOBAG", s, ",", 2),
    ]
    assert table.stays_in_sql(t.make_tuple(results))
