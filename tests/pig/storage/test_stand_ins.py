import gzip

import pytest

from stratoflow.errors import FunctionError, InputError
from stratoflow.pig.errors import PigError
from stratoflow.pig.storage import python_loader, python_storer
from tests.pig.storage.support import Loaded, parts_of, written


class Pairs:
    schema = "key:chararray, n:int"

    def __init__(self, sign):
        self.sign = sign

    def parse(self, line):
        return None if line.startswith("#") else line.split(self.sign)

    def format(self, row):
        return f"{self.field_names[0]}{self.sign}{row[0]}"


class Whole:
    def read(self, file):
        for word in file.read().split():
            yield file.name.rpartition("/")[2], 10 // int(word), [word]

    def write(self, rows, file):
        file.write(repr(list(rows)).encode())


@pytest.mark.parametrize("workers", [0, 2])
def test_a_class_that_parses_and_formats_lines(tmp_path, workers):
    loaded = Loaded(written(tmp_path / "a", "# note\na=1\nb\n"), python_loader(Pairs, ["="]))
    assert loaded.described == "{key: chararray,n: int}"
    assert loaded.rows(workers=workers) == [("a", 1), ("b", None)]
    loaded.store(tmp_path / "out", python_storer(Pairs, [":"]), workers=workers)
    assert parts_of(tmp_path / "out") == b"key:a\nkey:b\n"


def test_a_class_that_reads_and_writes_files(tmp_path):
    path = written(tmp_path / "a.gz", gzip.compress(b"2 5"))
    assert Loaded(path, python_loader(Whole)).dump() == ["(a.gz,5,{(2)})", "(a.gz,2,{(5)})"]
    loaded = Loaded(path, python_loader(Whole), schema="name:int, n:double")
    loaded.store(tmp_path / "out", python_storer(Whole))
    assert parts_of(tmp_path / "out") == b"[(None, 5.0), (None, 2.0)]"
    assert loaded.rows() and loaded.counts == {"FIELD_DISCARDED_TYPE_CONVERSION_FAILED": 2}


def test_a_failure_names_the_method_and_the_file(tmp_path):
    with pytest.raises(
        FunctionError, match=r"Whole.read failed on .*/a at .*test_stand_ins.py:\d+: ZeroDivision"
    ):
        Loaded(written(tmp_path / "a", "0"), python_loader(Whole)).rows()


def test_a_storer_does_not_answer_for_its_input(tmp_path):
    with pytest.raises(InputError, match="not gzip"):
        Loaded(written(tmp_path / "a.gz", "plain")).store(tmp_path / "out", python_storer(Whole))
    assert not (tmp_path / "out").exists()


def test_a_wrong_class_is_refused():
    with pytest.raises(PigError, match="no method named parse or read"):
        python_loader(dict)
    with pytest.raises(PigError, match="raised TypeError"):
        python_storer(Pairs)
