import csv
import datetime as dt
import enum
import gzip
import io
from dataclasses import dataclass
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stratoflow.errors import OutputError
from stratoflow.formats.csv.reader import CsvReader
from stratoflow.formats.csv.writer import csv_target
from tests.formats.support import Columnar, read, rows_of, saved, write

COLUMNS = [
    st.text('a,;" \t\n\ré', max_size=3),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.booleans(),
    st.dates(),
]
ROWS = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=3).flatmap(
    lambda columns: st.lists(st.tuples(*(st.none() | column for column in columns)), min_size=1, max_size=6)
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(ROWS, st.sampled_from(",\t."))
def test_both_paths_write_the_same_bytes_and_python_reads_them_back(tmp_path_factory, rows, delimiter):
    folder = tmp_path_factory.mktemp("csv")
    write(csv_target(folder / "rows.csv", delimiter=delimiter), rows)
    write(csv_target(folder / "columns.csv", delimiter=delimiter), rows, records=Columnar)
    data = (folder / "rows.csv").read_bytes()
    assert (folder / "columns.csv").read_bytes() == data
    expected = [tuple("" if value is None else str(value) for value in row) for row in rows]
    assert (
        list(map(tuple, csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))) == expected
    )
    assert rows_of(CsvReader(folder / "rows.csv", delimiter=delimiter, header=False)) == expected


def test_typed_rows_come_back(tmp_path):
    Size = enum.Enum("Size", {"SMALL": "s"})

    @dataclass
    class Row:
        size: Size | None
        price: Decimal | None
        at: dt.datetime | None

    rows = [Row(Size.SMALL, Decimal("1.10"), dt.datetime(2024, 1, 2, 3, 4)), Row(None, None, None)]
    write(csv_target(tmp_path / "out.tsv"), rows)
    assert (tmp_path / "out.tsv").read_text() == 'size\tprice\tat\ns\t1.10\t2024-01-02 03:04:00\n""\t\t\n'
    assert read(CsvReader(tmp_path / "out.tsv", Row)) == rows


def test_one_file_has_one_header_and_every_part_has_its_own(tmp_path):
    partitions = [], [{"a": 1}], [{"a": 2}]
    write(csv_target(tmp_path / "one.csv.gz"), *partitions)
    write(csv_target(tmp_path / "many"), *partitions)
    assert gzip.decompress((tmp_path / "one.csv.gz").read_bytes()) == b"a\n1\n2\n"
    assert [path.read_text() for path in sorted(tmp_path.glob("many/part*"))] == ["a\n", "a\n1\n", "a\n2\n"]


def test_a_field_first_seen_in_the_last_row_gets_a_column(tmp_path):
    write(
        csv_target(tmp_path / "out.csv"), [{"a": 1, "b": "x\ny"}], [{"b": 2, "a": 3}, {"a": None}, {"c": 4}]
    )
    assert (tmp_path / "out.csv").read_text() == 'a,b,c\n1,"x\ny",\n3,2,\n"",,\n,,4\n'


def test_appending_follows_the_header_that_is_there(tmp_path):
    path = saved(tmp_path, "b,a\n1,2")
    write(csv_target(path, mode="append"), [{"a": 3, "b": 4}], [])
    with pytest.raises(OutputError, match=r"fields \['c'\] .* header is \['b', 'a'\]"):
        write(csv_target(path, mode="append"), [{"c": 5}])
    assert path.read_text() == "b,a\n1,2\n4,3\n"


def test_the_header_can_be_left_out(tmp_path):
    write(csv_target(tmp_path / "out.csv", header=False), [{"a": 1}, {"b": 2}])
    assert (tmp_path / "out.csv").read_text() == "1,\n,2\n"


@pytest.mark.parametrize("partitions", [([{"a": 1}, (1,)],), ([(1,), {"a": 1}],), ([(1,)], [{"a": 1}])])
def test_rows_with_and_without_names_do_not_mix(tmp_path, partitions):
    with pytest.raises(OutputError, match="field names"):
        write(csv_target(tmp_path / "out.csv"), *partitions)


@pytest.mark.parametrize("odd", [(None, "x"), (2**70, 'a,"b'), (1.5, [1]), (" ",), "lone", (Decimal(1), "")])
def test_one_odd_row_among_thousands_of_plain_ones(tmp_path, odd):
    rows = [(number, f"n{number}") for number in range(7000)]
    rows.insert(3000, odd)
    write(csv_target(tmp_path / "rows.csv"), rows)
    cells = [row if isinstance(row, tuple) else [row] for row in rows]
    with open(tmp_path / "rows.csv", newline="") as file:
        assert list(csv.reader(file)) == [["" if x is None else str(x) for x in row] for row in cells]
