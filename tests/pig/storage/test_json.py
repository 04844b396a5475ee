import json

import pytest

from stratoflow.pig.errors import PigError
from stratoflow.pig.storage import find_storer
from stratoflow.pig.types import schema_from_text
from tests.pig.storage.support import DATA, NESTED, Loaded, parts_of, written

ELEPHANT_BIRD = "com.twitter.elephantbird.pig.load.JsonLoader"


@pytest.mark.parametrize(
    ("line", "row", "warnings"),
    [
        ('{"z": 1, "y": 2.50, "x": [1, {"n": 2}]}', (1, "2.50", [(1,), (2,)]), 0),
        (' {"a": 1.9, "b": true, "c": null},', (1, "true", None), 0),
        ('{"a": 1, "b": "\\ud83d\\ude00 \\ud83d", "c": []}', (1, "😀 ?", []), 0),
        ('{"a": 1}', (1, None, None), 1),
        ('{"a": 1, "b": "x", "c": [], "d": 4}', (1, "x", []), 1),
        ('{"a": "1", "b": "x", "c": []}', (None, None, None), 1),
        ('{"a": 3000000000, "b": "x", "c": []}', (None, None, None), 1),
        ('{"a": 1, "b": "x", "c": [1', (1, "x", None), 1),
        ('{"a": 1, "b": "x", "c": 5}', (1, "x", None), 1),
        ("[" * 50_000, (None, None, None), 1),
        ("", (None, None, None), 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_members_are_taken_by_position(tmp_path, line, row, warnings):
    loaded = Loaded(written(tmp_path / "a", line + "\n"), "JsonLoader", "a:int, b:chararray, c:{(n:int)}")
    assert loaded.rows() == [row]
    assert sum(loaded.counts.values()) == warnings


def test_json_storage_writes_json(tmp_path):
    content = 'say "hi" \\ é\x01|NaN|(1.5,2020-01-02T03:04:05.000Z)|[k#1]|1.50\n|1e10|||\n'
    schema = "s:chararray, x:double, t:(float, datetime), m:[int], d:bigdecimal"
    loaded = Loaded(written(tmp_path / "a", content), "PigStorage", "|", schema=schema)
    loaded.store(tmp_path / "out", "JsonStorage")
    first, second = map(json.loads, parts_of(tmp_path / "out").splitlines())
    inner = {"val_0": 1.5, "val_1": "2020-01-02T03:04:05.000Z"}
    assert first == {"s": 'say "hi" \\ é\x01', "x": "NaN", "t": inner, "m": {"k": "1"}, "d": 1.5}
    assert second == {"s": None, "x": 1e10, "t": None, "m": None, "d": None}
    assert Loaded(tmp_path / "out", "JsonLoader").dump() == loaded.dump()


def test_nested_values_come_back(tmp_path):
    nested = Loaded(DATA / "nested.tsv", schema=NESTED)
    nested.store(tmp_path / "out", "JsonStorage")
    again = Loaded(tmp_path / "out", "JsonLoader")
    assert (again.schema, again.rows()) == (nested.schema, nested.rows())


def test_both_need_a_schema():
    with pytest.raises(PigError, match="needs a schema"):
        Loaded(DATA / "items.jsonl", "JsonLoader")
    for schema in (None, schema_from_text("b:{}")):
        with pytest.raises(PigError, match="needs a schema"):
            find_storer("JsonStorage").check("out", schema)


@pytest.mark.parametrize("schema", [None, "json:map[]"])
def test_elephant_bird_gives_a_map_for_each_good_line(tmp_path, schema):
    path = written(
        tmp_path / "a", '{"n": 1, "x": 1e10, "u": {"tags": ["a", {"b": null}]}, "no": null}\njunk\n{}\n'
    )
    simple = {"n": "1", "x": "1.0E10", "no": None}
    flat, nested = (
        Loaded(path, ELEPHANT_BIRD, schema=schema),
        Loaded(path, ELEPHANT_BIRD, "-nestedLoad", schema=schema),
    )
    assert flat.rows() == [(simple | {"u": '{"tags":["a",{"b":null}]}'},), ({},)]
    assert nested.rows() == [(simple | {"u": {"tags": [("a",), ({"b": None},)]}},), ({},)]
    assert nested.counts == {"UDF_WARNING_1": 1}
