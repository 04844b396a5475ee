"""What the library keeps in SQL, and that it gives the same rows there."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stratoflow as sf


@pytest.fixture
def rows(tmp_path):
    rows = [{"kind": [None, "a", "b"][n % 7 % 3], "size": n * 37 % 1000} for n in range(3000)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet", row_group_size=1000)
    return rows


@pytest.mark.parametrize("wanted", ["a", "ab"])
def test_parquet_drops_only_the_rows_with_another_string(local, tmp_path, rows, wanted):
    found = local.read_parquet(tmp_path / "in.parquet").filter(lambda row: row["kind"] == wanted)
    assert found.collect() == [row for row in rows if row["kind"] == wanted]


def test_top_of_a_column_that_could_hold_none(local, tmp_path, rows):
    table = local.read_parquet(tmp_path / "in.parquet")
    assert "keeping the first 4" in table.top(4, "size").explain()
    assert table.top(4, "size").collect() == sorted(rows, key=lambda row: -row["size"])[:4]
    with pytest.raises(sf.FunctionError, match="not supported between"):
        table.top(4, "kind").collect()


def test_functions_of_short_top_lists_are_lifted(local):
    spreads = (
        local.create((n % 2, n) for n in range(10)).top_by_key(3).map_values(lambda top: top[0] - top[-1])
    )
    assert "python" not in spreads.explain().lower()
    assert sorted(spreads.collect()) == [(0, 4), (1, 4)]
