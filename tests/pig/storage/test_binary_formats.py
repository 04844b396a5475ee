import datetime
import json
import zlib
from decimal import Decimal
from pathlib import Path

import duckdb
import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from stratoflow.errors import InputError, OutputError
from stratoflow.pig import types as t
from stratoflow.pig.errors import PigError
from stratoflow.pig.storage import find_storer
from stratoflow.pig.types import schema_from_text
from tests.pig.storage.support import CUT_UP, DATA, NESTED, PIGGYBANK, Loaded, parts_of, written

BY_PIG = (
    "id:int, big:long, quarter:float, eighth:double, late:boolean, text:chararray, "
    + NESTED.partition(", ")[2]
)
FORMATS = [
    ("BinStorage",) * 2,
    ("AvroStorage",) * 2,
    ("OrcStorage",) * 2,
    ("ParquetStorer", "parquet.pig.ParquetLoader"),
]


@pytest.fixture(autouse=True)
def in_utc():
    with t.using_zone("UTC"):
        yield


def test_bin_storage_writes_the_bytes_that_pig_wrote(tmp_path):
    Loaded(DATA / "written_by_pig.bin", "BinStorage", schema=BY_PIG).store(tmp_path / "out", "BinStorage")
    assert parts_of(tmp_path / "out") == (DATA / "written_by_pig.bin").read_bytes()


def test_bin_storage_takes_its_types_from_the_first_row(tmp_path):
    assert Loaded(DATA / "written_by_pig.bin", "BinStorage").described.startswith(
        "{int,long,float,double,boolean"
    )
    ragged = Loaded(DATA / "ragged.tsv")
    ragged.store(tmp_path / "out", "BinStorage")
    assert Loaded(tmp_path / "out", "BinStorage").rows() == ragged.rows()


def test_bin_storage_keeps_the_rarer_types(tmp_path):
    schema = "i:biginteger, d:bigdecimal, at:datetime, s:chararray"
    content = f"{-(2**70)}\t1.50\t2020-01-02T03:04:05-03:30\t{'x' * 70_000}\n128\t1E+3\t\t\n"
    loaded = Loaded(written(tmp_path / "a", content), schema=schema)
    loaded.store(tmp_path / "out", "BinStorage")
    assert Loaded(tmp_path / "out", "BinStorage").dump() == loaded.dump()


@pytest.mark.parametrize(("storer", "loader"), FORMATS)
def test_nested_values_come_back(tmp_path, storer, loader):
    for name, loaded in {
        "typed": Loaded(DATA / "written_by_pig.bin", "BinStorage", schema=BY_PIG),
        "deep": Loaded(
            DATA / "deep.tsv", schema="id, b:{(k, c:{(n:int)})}, p:[(x:int, y)], bags:[{(n:int)}]"
        ),
        "none": Loaded(DATA / "empty.txt", schema="a:int"),
    }.items():
        loaded.store(tmp_path / name, storer)
        again = Loaded(tmp_path / name, loader)
        assert again.dump() == loaded.dump()
        assert find_storer(storer).stored_schema(loaded.schema) in (None, again.schema)


@pytest.mark.parametrize(("storer", "loader"), FORMATS)
def test_damage_is_reported(tmp_path, storer, loader):
    Loaded(DATA / "nested.tsv", schema=NESTED).store(tmp_path / "out", storer)
    for content in (parts_of(tmp_path / "out")[:-3], b"plain text\n"):
        with pytest.raises((InputError, PigError), match="cut short, damaged or not"):
            Loaded(written(tmp_path / "bad", content), loader).rows()


def write_avro(path, fields, records, codec="null"):
    with open(path, "wb") as file:
        schema = {
            "type": "record",
            "name": "r",
            "fields": [{"name": n, "type": v} for n, v in fields.items()],
        }
        fastavro.writer(file, schema, records, codec)
    return path


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_avro_types(tmp_path, codec):
    point = {"type": "record", "name": "point", "fields": [{"name": "x", "type": "float"}]}
    fields = {
        "day": {"type": "int", "logicalType": "date"},
        "suit": {"type": "enum", "name": "e", "symbols": ["A"]},
        "either": ["null", "int", "string"],
        "tags": {"type": "array", "items": "string"},
        "points": {"type": "array", "items": ["null", point]},
        "named": {"type": "map", "values": "point"},
    }
    values = [datetime.date(1970, 1, 3), "A", 7, ["a"], [{"x": 0.5}, None], {"k": {"x": 1}}]
    path = write_avro(tmp_path / "a.avro", fields, [dict(zip(fields, values, strict=True))], codec)
    loaded = Loaded(path, "AvroStorage")
    assert loaded.described == (
        "{day: int,suit: chararray,either: bytearray,tags: {(chararray)},points: {point: (x: float)},"
        "named: map[(x: float)]}"
    )
    assert loaded.rows() == [(2, "A", 7, [("a",)], [(0.5,), (None,)], {"k": (1.0,)})]


def test_avro_with_snappy(tmp_path):
    plain = write_avro(tmp_path / "plain", {"s": "string"}, []).read_bytes()
    block = b"\x02a" * 63
    packed = pa.compress(block, "snappy", asbytes=True) + zlib.crc32(block).to_bytes(4)
    content = (
        plain.replace(b"\x08null", b"\x0csnappy") + bytes([2 * 63, 2 * len(packed)]) + packed + plain[-16:]
    )
    assert Loaded(written(tmp_path / "a.avro", content), "AvroStorage").rows() == [("a",)] * 63


def test_avro_files_with_other_schemas_are_matched_by_name(tmp_path):
    write_avro(tmp_path / "a.avro", {"a": "int", "b": "string"}, [{"a": 1, "b": "x"}])
    write_avro(tmp_path / "b.avro", {"c": "long", "a": "int"}, [{"a": 2, "c": 3}])
    assert Loaded(tmp_path, "AvroStorage").rows() == [(1, "x"), (2, None)]
    assert Loaded(tmp_path, PIGGYBANK + "avro.AvroStorage", "multiple_schemas").rows() == [
        (1, "x", None),
        (2, None, 3),
    ]
    wanted = {"type": "record", "name": "r", "fields": [{"name": "c", "type": "long", "default": 9}]}
    assert Loaded(tmp_path, "AvroStorage", json.dumps(wanted)).rows() == [(9,), (3,)]
    schema_file = written(tmp_path / "_wanted.avsc", json.dumps(wanted))
    assert Loaded(tmp_path, "AvroStorage", "", f"-f {schema_file}").rows() == [(9,), (3,)]
    assert Loaded(tmp_path, "AvroStorage", "", f"-e {tmp_path / 'b.avro'}").rows() == [(None, 1), (3, 2)]


def test_avro_is_written_in_a_given_schema(tmp_path):
    fields = [{"name": "n", "type": "int"}, {"name": "tags", "type": {"type": "array", "items": "string"}}]
    schema = {"type": "record", "name": "r", "fields": fields}
    loaded = Loaded(written(tmp_path / "a", "1\t{(x),(y)}\n"), schema="a:int, b:{(s)}")
    loaded.store(tmp_path / "out", PIGGYBANK + "avro.AvroStorage", json.dumps({"index": 1, "schema": schema}))
    with open(tmp_path / "out" / "part-m-00000.avro", "rb") as file:
        assert list(fastavro.reader(file)) == [{"n": 1, "tags": ["x", "y"]}]
    with pytest.raises(OutputError, match="does not fit the Avro schema"):
        Loaded(tmp_path / "a", schema="a, b").store(tmp_path / "bad", "AvroStorage", json.dumps(schema))


def test_avro_names_need_an_option_for_prefixes():
    schema = (t.Field("a::b", t.INT),)
    with pytest.raises(PigError, match="-d"):
        find_storer("AvroStorage").check("out", schema)
    assert find_storer("AvroStorage", ["", "-d"]).stored_schema(schema) == schema_from_text("a__b:int")


TABLE = pa.table(
    {
        "small": pa.array([1, None], pa.int8()),
        "day": [datetime.date(1970, 1, 3), None],
        "at": pa.array([1500, None], pa.timestamp("ms")),
        "price": [Decimal("1.50"), Decimal("0.00")],
        "tags": [["a", None], None],
        "by": pa.array([[(1, 0.5)], []], pa.map_(pa.int32(), pa.float32())),
        "point": [{"x": 1}, None],
    }
)


def test_parquet_types(tmp_path):
    parquet.write_table(TABLE, tmp_path / "a")
    loaded = Loaded(tmp_path / "a", "org.apache.parquet.pig.ParquetLoader")
    assert loaded.described == (
        "{small: int,day: int,at: long,price: bigdecimal,tags: {(chararray)},by: map[float],point: (x: long)}"
    )
    assert loaded.dump() == ["(1,2,1500,1.50,{(a),()},[1#0.5],(1))", "(,,,0.00,,[],)"]
    assert Loaded(tmp_path / "a", "ParquetLoader", "at:double, other:int").rows() == [
        (1500.0, None),
        (None, None),
    ]


def test_orc_types(tmp_path):
    orc.write_table(TABLE, tmp_path / "a")
    assert Loaded(tmp_path / "a", "OrcStorage").dump() == [
        "(1,1970-01-03T00:00:00.000Z,1970-01-01T00:00:01.500Z,1.5,{(a),()},[1#0.5],(1))",
        "(,,,0,,[],)",
    ]


def test_orc_keeps_dates_and_decimals(tmp_path):
    loaded = Loaded(
        written(tmp_path / "a", "2020-01-02T03:04:05.678Z\t100\t0.00000001\n"),
        schema="at:datetime, i:biginteger, d:bigdecimal",
    )
    loaded.store(tmp_path / "out", "OrcStorage", "-c SNAPPY -s 100000")
    assert Loaded(tmp_path / "out", "OrcStorage").dump() == loaded.dump()
    assert orc.ORCFile(tmp_path / "out" / "part-m-00000").compression == "SNAPPY"


@pytest.mark.parametrize("loader", ["ParquetLoader", "OrcStorage"])
def test_tables_are_cut_and_their_columns_found_by_name(tmp_path, loader):
    write = parquet.write_table if loader == "ParquetLoader" else orc.write_table
    pieces = (
        {"row_group_size": 500} if loader == "ParquetLoader" else {"stripe_size": 1024, "batch_size": 500}
    )
    write(pa.table({"n": range(5000), "s": list(map(str, range(5000)))}), tmp_path / "a", **pieces)
    write(pa.table({"x": [0], "n": pa.array([-1], pa.int32())}), tmp_path / "b")
    assert Loaded(tmp_path, loader).rows(**CUT_UP) == [*((n, str(n)) for n in range(5000)), (-1, None)]


def test_duckdb_reads_stored_parquet(tmp_path):
    Loaded(DATA / "nested.tsv", schema=NESTED).store(tmp_path / "out", "ParquetStorer")
    found = duckdb.sql(
        f"SELECT t.b, b[1].n, m['size'] FROM '{tmp_path}/out/*.parquet' WHERE id = 2"
    ).fetchall()
    assert found == [("blue", 5, b"9")]


def test_a_null_avro_record_is_a_row_of_nulls(tmp_path):
    with open(tmp_path / "a.avro", "wb") as file:
        record = {"type": "record", "name": "r", "fields": [{"name": "n", "type": "int"}]}
        fastavro.writer(file, ["null", record], [None, {"n": 1}])
    assert Loaded(tmp_path / "a.avro", "AvroStorage").rows() == [(None,), (1,)]


@pytest.mark.parametrize("codec", ["zlib", "lz4"])
def test_an_orc_map_with_a_null_key_is_an_error(codec):
    with pytest.raises(InputError, match=r"column m .* null key"):
        Loaded(Path(__file__).with_name(f"null_key.{codec}.orc"), "OrcStorage").rows()
