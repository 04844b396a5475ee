from decimal import Decimal

import pytest

from stratoflow.pig import types as t
from stratoflow.plan import expressions as e
from stratoflow.plan.shapes import ANY
from stratoflow.runtime.failures import CallFailed
from tests.pig.functions.support import NUMBERS, TEXTS, Table, call, lift, shown
from tests.support.sql import run_in_sql

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def decimal(text):
    return t.constant(Decimal(text), t.BIGDECIMAL)


@pytest.mark.parametrize("type_", NUMBERS)
def test_arithmetic_and_comparisons_agree(type_):
    table = Table.crossing(f"a:{type_}, b:{type_}", NUMBERS[type_], NUMBERS[type_])
    a, b = table.fields
    results = [t.arithmetic(symbol, a, b) for symbol in "+-*/"] + [t.compare(s, a, b) for s in COMPARISONS]
    results += [t.negate(a), t.compare("<", a, lift(1)), t.compare(">=", a, lift(0))]
    if type_ in ("int", "long"):
        results.append(t.bincond(t.compare("==", b, lift(0)), t.NULL, t.arithmetic("%", a, b)))
    assert set(table.values(t.make_tuple(results))[0]) == {None}


def test_texts_compare_by_utf16_units_and_bytes_by_bytes():
    table = Table.crossing("a:chararray, b:chararray", TEXTS, TEXTS)
    a, b = table.fields
    table.values(
        t.make_tuple([t.compare(s, a, other) for s in COMPARISONS for other in (b, lift("é"), lift("ｚ"))])
    )
    assert shown(t.compare("<", lift("😀"), lift("ｚ"))) == "true"
    assert shown(t.compare("<", lift("😀".encode()), lift("ｚ".encode()))) == "false"


@pytest.mark.parametrize(
    ("left", "symbol", "right", "expected"),
    [
        (-7, "/", 2, "-3"),
        (-7, "%", 2, "-1"),
        (5.0, "/", 0, None),
        (2**31 - 1, "+", 1, "-2147483648"),
        (2**63 - 1, "+", 1, "-9223372036854775808"),
        (2**31 - 1, "*", t.constant(1.5, t.FLOAT), "3.22122547E9"),
        (t.constant(1.0, t.FLOAT), "/", 3, "0.33333334"),
        (b"12.5", "+", 1, "13"),
        (b"2", "*", b"12.5", "25.0"),
        (None, "+", 1, None),
        (decimal("12.5"), "+", decimal("0.10"), "12.60"),
        (decimal("140.0"), "*", decimal("140.0"), "19600.00"),
        (decimal("12.5"), "/", decimal("3"), "4.166667"),
        (decimal("-1"), "*", 0, "0"),
        (t.constant(-3, t.BIGINTEGER), "%", 7, "4"),
        (t.constant(2**64, t.BIGINTEGER), "/", -3, "-6148914691236517205"),
    ],
)
def test_arithmetic(left, symbol, right, expected):
    assert shown(t.arithmetic(symbol, lift(left), lift(right))) == expected


@pytest.mark.parametrize(
    ("left", "symbol", "right", "expected"),
    [
        (b"9.25", ">", 9, "false"),
        (b"9.25", ">", 9.0, "true"),
        (b"9.25", ">", "10", "true"),
        (b"10", "<", b"3", "true"),
        (t.constant(0.1, t.FLOAT), "==", 0.1, "false"),
        ((1, "a"), "==", (1, "a"), "true"),
        ((1, None), "==", (1, None), "true"),
        ((1, "a"), "!=", (1, "a", 2), "true"),
        ({"a": 1, "b": 2}, "==", {"b": 2, "a": 1}, "true"),
        (decimal("1.0"), "==", decimal("1.00"), "true"),
        (None, "==", None, None),
    ],
)
def test_comparisons(left, symbol, right, expected):
    assert shown(t.compare(symbol, lift(left), lift(right))) == expected


@pytest.mark.parametrize(
    ("left", "symbol", "right"),
    [("a", "+", 1), (1.5, "%", 2), (b"1", "%", b"2"), ("a", "<", 1), ([1], "==", [1]), (True, "<", False)],
)
def test_mismatched_operands_are_refused(left, symbol, right):
    with pytest.raises(t.PigTypeError, match="cannot take"):
        (t.compare if symbol in COMPARISONS else t.arithmetic)(symbol, lift(left), lift(right))


def test_logic_has_three_values():
    truths = [True, False, None]
    table = Table.crossing("a:boolean, b:boolean", truths, truths)
    a, b = table.fields
    assert table.values(t.and_(a, b)) == [True, False, None, False, False, False, None, False, None]
    assert table.values(t.or_(a, b)) == [True, True, True, True, False, None, True, None, None]
    assert table.values(t.not_(a))[::3] == [False, True, None]
    assert table.values(t.bincond(a, lift(1), lift(2.5)))[::3] == [1.0, 2.5, None]
    assert table.values(t.case([(a, lift("a")), (b, lift("b"))], lift("c"))) == [
        *"aaabc",
        None,
        None,
        None,
        None,
    ]
    assert t.predicate(t.and_(t.and_(a, b), t.not_(a))) is e.both(a.expr, e.both(b.expr, t.not_(a).expr))


def test_the_side_that_is_not_needed_cannot_fail():
    table = Table.crossing("n:int", [0, 2, 3, None])
    [n] = table.fields
    zero, divides = t.compare("==", n, lift(0)), t.compare("==", t.arithmetic("%", lift(4), n), lift(0))
    assert table.values(t.and_(t.not_(zero), divides)) == [False, True, False, None]
    assert table.values(t.or_(zero, divides)) == [True, True, False, None]
    assert table.values(t.predicate(t.and_(t.not_(zero), divides))) == [False, True, False, False]
    with pytest.raises(CallFailed) as failure:
        run_in_sql(divides.expr, table.batch)
    assert str(failure.value.__cause__) == "4 % 0 has no value"


def test_in_takes_many_options():
    table = Table.crossing("n", [b"7", b"-1", None])
    assert table.values(t.is_in(table.fields[0], [lift(n) for n in range(300)])) == [True, False, None]


def test_usual_arithmetic_on_untyped_fields_never_reaches_python():
    table = Table("price, discount, day", [(b"10.5", b"0.05", b"1998-01-01"), (None, None, None)])
    price, discount, day = table.fields
    net = t.arithmetic("*", price, t.arithmetic("-", lift(1.0), discount))
    assert table.stays_in_sql(
        t.make_tuple([net, t.arithmetic("/", price, lift(2)), t.compare("<=", day, lift("1998-09-02"))])
    )


def test_reaching_into_containers():
    schema = "t:(a:int, b:chararray), b:{(n:int, s:chararray)}, m:[], typed:[(x:int, y:int)], raw"
    table = Table(
        schema,
        [
            ((1, "x"), [(2, "y")], [("k", b"4")], [("p", (5, 6))], b"(7,8)"),
            (None,) * 5,
            ((None, None), [], [], [], b""),
        ],
    )
    pair, bag, entries, typed, raw = table.fields
    assert table.printed(t.dereference(pair, ["b", 0])) == ["(x,1)", "(,)", "(,)"]
    assert t.dereference(pair, ["b", 0]).name == "t_b_a"
    assert [t.bincond(lift(True), *branches).name for branches in ((raw, lift(1)), (lift(1), raw))] == [
        "raw",
        None,
    ]
    assert table.printed(t.dereference(bag, ["s"])) == ["{(y)}", None, "{}"]
    assert table.printed(t.arithmetic("+", t.lookup(entries, "k"), lift(1))) == ["5", None, None]
    assert table.printed(t.dereference(t.lookup(typed, "p"), ["y"])) == ["6", None, None]
    assert table.printed(t.dereference(raw, [1])) == ["8", None, None]
    assert table.printed(t.bincond(t.is_null(bag), lift([(0, "none")]), bag)) == [
        "{(2,y)}",
        "{(0,none)}",
        "{}",
    ]
    assert table.printed(t.make_bag([pair, lift((1, 2, 3))]))[0] == "{(1,x),(1,2,3)}"


def test_open_rows():
    table = Table("row:(), n:int", [([b"a", None, b"c"], 1), ([], 2)])
    row, n = table.fields
    assert table.values(t.field_of(row, 2)) == [b"c", None]
    assert table.printed(t.field_range(row, 1)) == ["(,c)", "()"]
    assert table.printed(t.open_row([t.make_tuple([n]), row, lift(("z",))])) == ["(1,a,,c,z)", "(2,z)"]
    assert table.values(t.storage_line(row)) == [b"a\t\tc", b""]
    assert table.values(t.storage_line(t.open_row([row, lift((b"\xff?",))]))) == [b"a\t\tc\t\xff?", b"\xff?"]
    assert table.stays_in_sql(t.storage_line(t.open_row([row, lift(("z",)), row])))


def test_keys_are_equal_and_ordered_as_the_values_are():
    rows = [[], [None], [b""], [b"\x00"], [b"10"], [b"3"], [b"a", None], [b"a", b"b"], [b"ab", b""]]
    table = Table.crossing("row:()", rows)
    keys = table.values(t.key_of(table.fields[0]))
    assert keys == sorted(set(keys))
    table = Table.crossing(
        "x", [1, 2.5, 3, "a", b"b", {"k": 1}, (1,), (0, 0), [(1,), (2,)], b"a", [(2,), (1,)]], untyped=ANY
    )
    *keys, same_text, same_bag = table.values(t.key_of(table.fields[0]))
    assert keys == sorted(set(keys))
    assert (same_text, same_bag) == (keys[3], keys[-1])


def test_keys_of_several_inputs_meet():
    table = Table("raw, n:long, text:chararray", [(b"7", 7, "7")])
    raw, n, text = table.fields
    instants = [call("ToDate", iso) for iso in ("2024-01-01T02:00:00+02:00", "2024-01-01T00:00:00Z")]
    pairs = [
        [raw, n],
        [raw, t.cast(text, t.BYTEARRAY)],
        instants,
        [t.make_tuple([raw, instants[0]]), t.make_tuple([n, instants[1]])],
    ]
    for pair in pairs:
        left, right = t.keys_of(pair)
        assert table.values(left) == table.values(right)
    assert t.key_of(table.row) is table.row.expr
    with pytest.raises(t.PigTypeError, match="long and chararray"):
        t.keys_of([n, text])
