"""String methods."""

import operator
from collections.abc import Callable
from functools import cache, partial
from itertools import chain, groupby

from stratoflow.functions.python.basics import fail
from stratoflow.functions.shared import IS_ASCII, LOWER_GUARD, UPPER_GUARD, lacks, placeholders, quoted
from stratoflow.plan.expressions import Function
from stratoflow.plan.shapes import BOOL, BYTES, INT, STR, ListOf

_WORDS = ListOf(STR)
_LONGEST_REPEAT = 1 << 14  # DuckDB builds the texts of 2,048 rows at once, outside its memory limit


LOWER = Function("lower", STR, str.lower, "lower({0})", LOWER_GUARD, wordwise=True)
UPPER = Function("upper", STR, str.upper, "upper({0})", UPPER_GUARD, wordwise=True)

_RARE_SPACES = (
    "\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_SPACES = " \t" + _RARE_SPACES
# Testing is quicker than replacing, and `replace` than `regexp_replace`.
_BLANKED = (
    f"CASE WHEN {lacks(chr(9) + _RARE_SPACES)} THEN {{0}}"
    f" ELSE regexp_replace(replace({{0}}, chr(9), ' '), {quoted(f'[{_RARE_SPACES}]')}, ' ', 'g') END"
)
_TO_BLANKS = dict.fromkeys(map(ord, _SPACES), " ")


def _pieces(text: str) -> list[str]:
    return text.translate(_TO_BLANKS).split(" ")


# What `split()` gives, with an empty string wherever two spaces meet.
PIECES = Function("split", _WORDS, _pieces, f"string_split({_BLANKED}, ' ')", wordwise=True)
SPLIT = Function("split", _WORDS, str.split, "string_split({0}, {1})")  # at a separator that is not empty
CHARACTERS = Function("list", _WORDS, list, "string_split({0}, '')[:length({0})]")
# SQL reverses letters with their accents, and CR LF as one.
REVERSE = Function(
    "reversed",
    STR,
    operator.itemgetter(slice(None, None, -1)),
    "reverse({0})",
    lacks(r"^\x00-\x0c\x0e-\x{2ff}\x{370}-\x{482}\x{2010}-\x{2027}"),
)


def _may_be_space(character: str) -> str:
    code = f"unicode({character})"
    return f"({code} <= 32 OR {code} IN (133, 160, 5760) OR {code} BETWEEN 8192 AND 12288)"


def _stripping(name: str, trim: str, *ends: str) -> Function:
    # Trimming a set of characters is slow, and most strings have nothing to trim.
    needed = " OR ".join(map(_may_be_space, ends))
    sql = f"CASE WHEN {needed} THEN {trim}({{0}}, {quoted(_SPACES)}) ELSE {{0}} END"
    return Function(name, STR, getattr(str, name), sql)


STRIP_SPACES = {
    "strip": _stripping("strip", "trim", "{0}", "{0}[-1]"),
    "lstrip": _stripping("lstrip", "ltrim", "{0}"),
    "rstrip": _stripping("rstrip", "rtrim", "{0}[-1]"),
}

# Methods whose arguments are all strings, by name and number of arguments, the string itself included.
METHODS = {
    ("lower", 1): LOWER,
    ("upper", 1): UPPER,
    ("isascii", 1): Function("isascii", BOOL, str.isascii, IS_ASCII),
    **{(name, 1): function for name, function in STRIP_SPACES.items()},
    ("strip", 2): Function("strip", STR, str.strip, "trim({0}, {1})"),
    ("lstrip", 2): Function("lstrip", STR, str.lstrip, "ltrim({0}, {1})"),
    ("rstrip", 2): Function("rstrip", STR, str.rstrip, "rtrim({0}, {1})"),
    ("startswith", 2): Function("startswith", BOOL, str.startswith, "prefix({0}, {1})"),
    ("endswith", 2): Function("endswith", BOOL, str.endswith, "suffix({0}, {1})"),
    ("find", 2): Function("find", INT, str.find, "instr({0}, {1}) - 1"),
    ("index", 2): Function("index", INT, str.index, "instr({0}, {1}) - 1", "contains({0}, {1})", total=False),
    ("count", 2): Function(
        "count", INT, str.count, "(strlen({0}) - strlen(replace({0}, {1}, ''))) // strlen({1})", "{1} <> ''"
    ),
    ("replace", 3): Function("replace", STR, str.replace, "replace({0}, {1}, {2})", "{1} <> ''"),
    ("removeprefix", 2): Function(
        "removeprefix",
        STR,
        str.removeprefix,
        "CASE WHEN prefix({0}, {1}) THEN {0}[length({1}) + 1:] ELSE {0} END",
    ),
    ("removesuffix", 2): Function(
        "removesuffix",
        STR,
        str.removesuffix,
        "CASE WHEN suffix({0}, {1}) THEN {0}[:length({0}) - length({1})] ELSE {0} END",
    ),
}

# The scripts whose characters are classified in SQL: Latin, Greek and Cyrillic, and punctuation.
_CLASSIFIED = range(0x530), range(0x1E00, 0x2070)
TESTS = frozenset(
    ["isalnum", "isalpha", "isdecimal", "isdigit", "islower", "isnumeric", "isspace", "isupper"]
)


def _class_of(test: Callable[[str], bool]) -> str:
    """The classified characters that pass a test, as the inside of a regular expression's brackets."""
    codes = [code for code in chain(*_CLASSIFIED) if test(chr(code))]
    runs = ([code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]))
    return "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)


@cache
def character_test(name: str) -> Function:
    """One of `TESTS`. Its character classes come from this Python's own tables."""
    definition = getattr(str, name)
    pattern = f"[{_class_of(definition)}]+"
    if name in ("islower", "isupper"):
        sample = "a" if name == "islower" else "A"
        harmless = f"[{_class_of(lambda character: definition(sample + character))}]*"
        pattern = harmless + pattern + harmless
    guard = lacks("^" + _class_of(lambda _: True))
    return Function(name, BOOL, definition, f"regexp_full_match({{0}}, {quoted(pattern)})", guard)


def _concatenate(*parts: str) -> str:
    return "".join(parts)


@cache
def concatenate(count: int) -> Function:
    return Function("+", STR, _concatenate, f"concat({', '.join(placeholders(count))})")


CONCATENATE_BYTES = Function("+", BYTES, operator.add, "({0} || {1})")


@cache
def join_with(separator: str) -> Function:
    sql = f"coalesce(list_aggregate({{0}}, 'string_agg', {quoted(separator)}), '')"
    return Function("join", STR, partial(str.join, separator), sql)


def translation(table: dict[int, int | None]) -> Function:
    """`translate`, which replaces each character by one other, or by none."""
    replaced = {code: new for code, new in table.items() if new is not None}
    sources, targets = (quoted("".join(map(chr, codes))) for codes in (replaced | table, replaced.values()))
    return Function(
        "translate", STR, operator.methodcaller("translate", table), f"translate({{0}}, {sources}, {targets})"
    )


def _repeat(text: str, count: int) -> str:
    return fail() if len(text) * count > _LONGEST_REPEAT else text * count


def _padded(definition: Callable[..., str], sql: str) -> Function:
    """Of a string, a small width and one character."""
    return Function(
        definition.__name__, STR, definition, sql.replace("PAD", "repeat({2}, {1} - length({0}))")
    )


LENGTH = Function("len", INT, len, "length({0})")
CONTAINS = Function("contains", BOOL, operator.contains, "contains({0}, {1})")
REPEAT = Function(
    "*",
    STR,
    _repeat,
    "repeat({0}, {1})",
    f"{{1}}::DOUBLE * (strlen({{0}}) + 1) < {_LONGEST_REPEAT}",
    total=False,
)
LJUST = _padded(str.ljust, "{0} || PAD")
RJUST = _padded(str.rjust, "PAD || {0}")
ZFILL = Function(
    "zfill",
    STR,
    str.zfill,
    "CASE WHEN {0}[1] IN ('+', '-') THEN {0}[1] || repeat('0', {1} - length({0})) || {0}[2:]"
    " ELSE repeat('0', {1} - length({0})) || {0} END",
)
ORD = Function("ord", INT, ord, "unicode({0})", "length({0}) = 1", total=False)
CHR = Function("chr", STR, chr, "chr({0}::INTEGER)", "{0} BETWEEN 0 AND 55295", total=False)

BOOL_TO_STR = Function("str", STR, str, "CASE WHEN {0} THEN 'True' ELSE 'False' END")
INT_TO_STR = Function("str", STR, str, "{0}")
FLOAT_TO_STR = Function("str", STR, str, "{0}", "NOT isnan({0})")
GROUPED_INT = Function("format", STR, "{:,}".format, "format('{{:,}}', {0})")


@cache
def fixed_point(digits: int) -> Function:
    return Function(
        "format", STR, f"{{:.{digits}f}}".format, f"printf('%.{digits}f', {{0}})", "abs({0}) < 1e15"
    )
