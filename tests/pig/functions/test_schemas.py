import pytest

from stratoflow.pig import types as t
from stratoflow.pig.errors import PigError

schema = t.schema_from_text


def test_describe_spells_types_as_pig_does():
    declared = "a:tuple(x:int, y), c:bag{r:tuple(x:int)}, d:{(y:{(z)})}, "
    declared += "e:map[], g:map[(x:int)], h:bag{}, j:tuple(), k"
    assert t.describe("rows", schema(declared)) == (
        "rows: {a: (x: int,y: bytearray),c: {r: (x: int)},d: {(y: {(z: bytearray)})},e: map[],"
        "g: map[(x: int)],h: {()},j: (),k: bytearray}"
    )
    assert t.describe("rows", None) == "Schema for rows unknown."


def test_any_unambiguous_ending_names_a_field():
    joined = t.prefixed("j", t.prefixed("a", schema("id, city")) + t.prefixed("b", schema("city, pop")))
    assert [t.position_of(joined, name) for name in ("id", "b::city", "j::a::city", 3)] == [0, 2, 1, 3]
    for reference, message in (
        ("city", "j::a::city or j::b::city"),
        ("Pop", "Did you mean pop"),
        (4, r"ends at \$3"),
    ):
        with pytest.raises(t.PigTypeError, match=message):
            t.position_of(joined, reference)


def test_a_name_may_be_used_once():
    with pytest.raises(PigError, match="named a"):
        schema("t:(a, a)")


def test_union_merges_by_position():
    merged = t.union_schema([schema("k, n:int, t:(a:int)"), schema("label:chararray, m:double, t:(a:long)")])
    assert t.describe("u", merged) == "u: {k: chararray,n: double,t: ()}"
    assert t.union_schema([schema("a"), schema("a, b")]) is None
    with pytest.raises(t.PigTypeError, match="cannot merge int with chararray"):
        t.union_schema([schema("a:int"), schema("a:chararray")])


def test_union_onschema_merges_by_name():
    merged, sources = t.union_by_name([t.prefixed("p", schema("name, pop:long")), schema("pop:float, city")])
    assert t.describe("u", merged) == "u: {p::name: bytearray,pop: float,city: bytearray}"
    assert sources == [[0, 1, None], [None, 0, 1]]
    with pytest.raises(t.PigTypeError, match="needs a schema"):
        t.union_by_name([schema("a"), None])
