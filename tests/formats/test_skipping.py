import datetime as dt
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stratoflow as sf

FORMATS = ["csv", "json", "parquet", "avro"]


class Visit(NamedTuple):
    site: str
    hits: int


VISITS = [Visit("a", 1), Visit("b", 2), Visit("b", 3), Visit("c", 4)]


@pytest.fixture
def p():
    with sf.Pipeline(workers=0) as pipeline:
        yield pipeline


def reader_of_visits(p, folder, format):
    getattr(p.create(VISITS), f"write_{format}")(folder, partition_by="site")
    p.run()
    return lambda *schema, **options: getattr(p, f"read_{format}")(folder, *schema, **options)


@pytest.mark.parametrize("format", FORMATS)
def test_filtered_folders_are_not_read(p, tmp_path, format):
    read = reader_of_visits(p, tmp_path / "out", format)
    next(tmp_path.glob("out/site=c/part*")).write_bytes(b"\xff damaged")
    assert read(Visit).filter(lambda v: v.site == "b" and v.hits > 2).collect() == [Visit("b", 3)]
    assert read(Visit).filter(lambda v: v.hits < 3).filter(lambda v: v.site != "c").collect() == VISITS[:2]
    assert read().filter(lambda row: row["site"] in {"a", "b"}).count().get() == 3
    assert read(with_path=True).filter(lambda pair: pair[1].get("site") == "a").count().get() == 1
    assert read(Visit).filter(lambda v: v.site == "none").collect() == []
    with pytest.raises(sf.InputError):
        read(Visit).filter(lambda v: v.site == "c").collect()


def forgiving(row):
    try:
        return row["hits"] == 4
    except BaseException:
        return False


def matching(row):
    match row:
        case {"hits": 4}:
            return True
    return False


@pytest.mark.parametrize(
    "test",
    [
        forgiving,
        matching,
        lambda row: row["site"] == "a" or row.get("hits") == 4,
        lambda row: isinstance(row, dict),
        lambda row: "hits" in row,
        lambda row: row == {"site": "c", "hits": 4},
        lambda row: "hits" in str(row),
    ],
)
def test_a_filter_that_looks_at_more_than_the_folder_meets_every_row(p, tmp_path, test):
    read = reader_of_visits(p, tmp_path / "out", "json")
    assert read().filter(test).collect() == list(filter(test, read().collect()))


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_is_not_skipped_by_a_field_that_its_files_hold_too(p, tmp_path, format):
    getattr(p.create(VISITS), f"write_{format}")(tmp_path / f"out/site=z/data.{format}")
    p.run()
    read = getattr(p, f"read_{format}")
    assert read(tmp_path / "out", Visit).filter(lambda v: v.site == "a").collect() == VISITS[:1]
    assert read(tmp_path / "out").filter(lambda row: row["site"] == "b").count().get() == 2


@pytest.mark.parametrize("wanted", ["pä", "", "absent"])
def test_rows_are_picked_by_their_dictionary_codes(p, tmp_path, wanted):
    rows = [{"s": ["pä", "", None][n % 3], "t": "xy"[n % 2], "day": dt.date.min} for n in range(600)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet", row_group_size=250)
    picked = p.read_parquet(tmp_path / "t.parquet").filter(lambda row: row["s"] == wanted and row["t"] == "x")
    expected = [row for row in rows if row["s"] == wanted and row["t"] == "x"]
    assert (picked.collect(), picked.count().get()) == (expected, len(expected))
