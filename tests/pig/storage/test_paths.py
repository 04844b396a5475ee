import pytest

from stratoflow.errors import InputError
from stratoflow.pig.errors import PigError
from stratoflow.pig.storage import find_loader, matches, overlaps
from tests.pig.storage.support import Loaded, written

NAMES = ["a/1", "a/2", "a/deep/3", "a/_SUCCESS", "a/.crc", "a/_logs/x", "b/1", "c[1]/4", "k=v/5", "_in/6"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "odd [x] {y}"
    for name in NAMES:
        written(folder / name, name + "\n")
    (folder / "empty").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("a", "a/1 a/2 a/deep/3"),
        ("a/*", "a/1 a/2 a/deep/3"),
        ("a/?", "a/1 a/2"),
        ("a/[^1]", "a/2"),
        ("**/1", "a/1 b/1"),
        ("{a,b,nothing}/1", "a/1 b/1"),
        ("{a/{2,deep},b}", "a/2 a/deep/3 b/1"),
        ("{a,a}/1", "a/1"),
        ("b,a/{1,2},b", "b/1 a/1 a/2 b/1"),
        ("c\\[1\\]/*", "c[1]/4"),
        ("k=v", "k=v/5"),
        ("_in/*", "_in/6"),
        ("empty", ""),
    ],
)
def test_locations(location, expected):
    assert [line.decode() for [line] in Loaded(location).rows()] == expected.split()


@pytest.mark.parametrize("prefix", ["file:", "file://"])
def test_file_uris(folder, prefix):
    assert Loaded(f"{prefix}{folder}/b").dump() == ["(b/1)"]


@pytest.mark.parametrize(("location", "message"), [("a,z", "does not exist"), ("z*", "matches no file")])
def test_every_item_must_match(location, message):
    with pytest.raises(InputError, match=message):
        Loaded(location)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("ftp://host/a", "not a local path"),
        ("{a,b", "never closed"),
        ("{a,b}" * 30, "alternatives"),
        ("", "not a path"),
    ],
)
def test_refusals(location, message):
    with pytest.raises(PigError, match=message):
        find_loader().schema(location)


def test_matches_gives_folders_whole(folder):
    assert matches("{a,b,z}") == [str(folder / "a"), str(folder / "b")]


@pytest.mark.parametrize("loaded", ["out/x", "out", "out/x/part-*", "./out/x/", "a,out/{x,y}", "o*/?/part-0"])
def test_a_load_overlaps_a_store(loaded):
    assert overlaps(loaded, "out/x")


@pytest.mark.parametrize("loaded", ["out/xy", "other", "out/{y,z}", "a/*"])
def test_a_load_is_apart_from_a_store(loaded):
    assert not overlaps(loaded, "out/x")
