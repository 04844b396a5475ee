"""Expected values are Pig's, or Joda-Time's."""

import random

import pytest

from stratoflow.functions.pig.time import calendar, patterns
from stratoflow.pig import types as t
from tests.pig.functions.support import Table, call, shown

PIGGYBANK = "org.apache.pig.piggybank.evaluation.datetime."
_random = random.Random(4)
ZONES = ["UTC", "+02:00", "-05:30", "America/New_York"]
MOMENTS = [
    None,
    t.DateTime(-1),
    t.DateTime(-(10**14)),
    t.DateTime(10**16),
    t.DateTime(1709214310250, 7_200_000),
]
MOMENTS += [
    calendar.at_instant(_random.randrange(-4 * 10**12, 4 * 10**12), _random.choice(ZONES)) for _ in range(200)
]
FIELDS = ["Year", "Month", "Day", "Hour", "Minute", "Second", "MilliSecond", "Week", "WeekYear"]


@pytest.fixture(autouse=True)
def _utc():
    with t.using_zone("UTC"):
        yield


def damaged(text):
    at = _random.randrange(len(text))
    return (
        text[:at]
        + _random.choice(["", " ", "0", "3", "9", "T", "-", "24"])
        + text[at + _random.randrange(3) :]
    )


def date(text, *more):
    return call("ToDate", text, *more)


def test_functions_of_a_datetime_agree():
    table = Table.crossing("at:datetime", MOMENTS)
    [at] = table.fields
    results = [call(name, at) for name in ("ToString", "ToUnixTime", *(f"Get{field}" for field in FIELDS))]
    forms = ["yyyy-MM-dd'T'HH:mm:ss.SSS", "EEE d MMM yy h:mm a", "EEEE MMMM M H hh e ww '100%{'"]
    results += [call("ToString", at, form) for form in forms]
    results += [
        call(name, at, p) for name in ("AddDuration", "SubtractDuration") for p in ("P1Y1M", "P1W2DT3H5.5S")
    ]
    results += [date(call("ToMilliSeconds", at)), call("DaysBetween", at, date("2024"))]
    results += [
        call(f"{PIGGYBANK}truncate.ISOTo{unit}", call("ToString", at)) for unit in ("Year", "Week", "Hour")
    ]
    results += [call(name, t.make_bag([at, at])) for name in ("MIN", "MAX")]
    rows = table.values(t.make_tuple(results))
    assert set(rows[0]) == {None}
    assert [row[-1] for row in rows] == MOMENTS


@pytest.mark.parametrize("zone", ZONES[::2] + ZONES[3:])
def test_iso_text_is_read_the_same_in_sql(zone):
    whole = Table.crossing("at:datetime", MOMENTS[1:])
    texts = [text[:end] for text in whole.printed(whole.fields[0]) for end in (10, 19, None)]
    texts += [text[:19] + text[23:] for text in texts] + [
        *map(damaged, texts),
        "",
        "2024-01-01T24:00:00",
        "2023-02-29",
    ]
    table = Table.crossing("raw", [text.encode() for text in texts])
    with t.using_zone(zone):
        assert table.values(t.cast(table.fields[0], t.DATETIME))[-3:] == [None] * 3


@pytest.mark.parametrize(
    "form",
    ["yyyy-MM-dd", "yyyyMMddHHmmss", "M/d/yyyy H:mm", "dd/MMM/yyyy:HH:mm:ss Z", "EEE, d MMMM yyyy ss.SSS"],
)
def test_patterns_are_read_the_same_in_sql(form):
    texts = [patterns.spell(moment, form) for moment in MOMENTS[4:]]
    clean = Table.crossing("s:chararray", [None, *texts])
    assert clean.stays_in_sql(date(clean.fields[0], form, "-03:00"))
    table = Table.crossing("s:chararray", [*texts, *map(damaged, texts), *map(damaged, texts)])
    assert None in table.values(call(PIGGYBANK + "convert.CustomFormatToISO", table.fields[0], form))


def test_usual_datetimes_never_reach_python():
    table = Table.crossing(
        "raw", [None, b"", b"2021-01-03", b"2024-02-29 13:45:10", b"2023-12-31T23:59:59.25+02:00"]
    )
    at = t.cast(table.fields[0], t.DATETIME)
    results = [
        call("GetYear", at),
        t.compare("<", at, date("2024")),
        call("ToString", call("AddDuration", at, "P1M")),
    ]
    assert table.stays_in_sql(t.make_tuple(results))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["2024-07"], "2024-07-01T00:00:00.000Z"),
        (["2024-07-04T05:06:07.8-05:00"], "2024-07-04T05:06:07.800-05:00"),
        (["2020-W53-7T10.5"], "2021-01-03T10:30:00.000Z"),
        (["2024-060"], "2024-02-29T00:00:00.000Z"),
        ([-1500], "1969-12-31T23:59:58.500Z"),
        (["20/07/1969 20:17", "dd/MM/yyyy HH:mm", "America/New_York"], "1969-07-20T20:17:00.000-04:00"),
        (["2024-11-03 01:30", "yyyy-MM-dd HH:mm", "America/New_York"], "2024-11-03T01:30:00.000-04:00"),
        (["10/oct/2000:13:55:36 -0700", "dd/MMM/yyyy:HH:mm:ss Z"], "2000-10-10T20:55:36.000Z"),
        (["1/2/24 12:05 AM PST", "M/d/yy h:mm a z"], "2024-01-02T08:05:00.000Z"),
        (["Feb 29", "MMM d"], "2000-02-29T00:00:00.000Z"),
        (["13:05", "HH:mm"], "1970-01-01T13:05:00.000Z"),
    ],
)
def test_to_date(arguments, expected):
    assert shown(date(*arguments)) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Ada", "yyyy-MM-dd"], "'Ada' does not fit the date pattern 'yyyy-MM-dd'"),
        (["2023-02-29"], "day.* range"),
        (["2024-03-10 02:30", "yyyy-MM-dd HH:mm", "America/New_York"], "skip that time"),
    ],
)
def test_text_that_is_no_date_fails_with_the_reason(arguments, message):
    with pytest.raises(ValueError, match=message):
        shown(date(*arguments))


def test_bad_constants_are_refused_before_any_row():
    for arguments, message in (
        (["x", "yyyy-MM-ddTHH"], "unknown letter T"),
        (["x", "yyyy", "Mars/Base"], "not a time zone"),
    ):
        with pytest.raises(t.PigTypeError, match=message):
            date(*arguments)
    with pytest.raises(t.PigTypeError, match="not an ISO period"):
        call("AddDuration", date("2024"), "1 day")


def test_arithmetic_follows_the_calendar_and_the_zone():
    noon = date("2024-03-09 12:00", "yyyy-MM-dd HH:mm", "America/New_York")
    assert shown(call("AddDuration", noon, "P1D")) == "2024-03-10T12:00:00.000-04:00"
    assert shown(call("AddDuration", noon, "PT24H")) == "2024-03-10T13:00:00.000-04:00"
    assert shown(call("AddDuration", date("2024-02-29"), "P1Y1M")) == "2025-03-28T00:00:00.000Z"
    assert shown(call("ToString", noon, "D xxxx-ww ZZ z ZZZ")) == "69 2024-10 -05:00 EST America/New_York"


@pytest.mark.parametrize(
    ("unit", "end", "start", "expected"),
    [
        ("Months", "2024-03-14", "2024-01-15", 1),
        ("Months", "2024-02-29", "2024-01-31", 1),
        ("Months", "2023-01-01", "2024-01-15", -12),
        ("Years", "2024-06-30", "2000-07-01", 23),
        ("Days", "2021-01-03", "2024-01-01T12:00:00Z", -1093),
        ("Hours", "2023-12-31T23:59:59+02:00", "2024-01-01T12:00:00Z", -14),
    ],
)
def test_differences_count_completed_units(unit, end, start, expected):
    assert shown(call(f"{unit}Between", date(end), date(start))) == str(expected)
    assert shown(call(f"{PIGGYBANK}diff.ISO{unit}Between", end, start)) == str(expected)


def test_piggybank_conversions():
    assert shown(call(PIGGYBANK + "convert.ISOToUnix", "2009-01-07T01:07:01.000Z")) == "1231290421000"
    assert shown(call(PIGGYBANK + "convert.UnixToISO", 1231290421000)) == "2009-01-07T01:07:01.000Z"
    assert (
        shown(call(PIGGYBANK + "truncate.ISOToWeek", "2010-04-15T08:11:33-08:00"))
        == "2010-04-12T00:00:00.000-08:00"
    )
    assert shown(call(PIGGYBANK + "DiffDate", "20240301", "20240228")) == "2"


def test_the_default_zone_comes_from_set_or_the_environment(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert shown(date("2024")) == "2024-01-01T00:00:00.000Z"
    with t.using_zone(None):
        assert shown(date("2024")) == "2024-01-01T00:00:00.000+09:00"
