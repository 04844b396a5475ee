import gzip
import os
from pathlib import Path

import pytest

from tests.pig.client.support import LOAD, PEOPLE, stored, tree, write


@pytest.mark.parametrize(
    "line",
    [
        "rmf ./$EMPTY",
        "rmf ../work/",
        "rm ..",
        "rmf '$EMPTY'",
        "rmf ../home",
        "fs -rm -r sub ../*",
        "fs -rm sub",
        "rmf hdfs://nn/$EMPTY",
        "rmf hdfs://nn/x/../..",
        "rmf hdfs://other/sub",
        "cd sub\nrmf .",
        "mv . elsewhere",
        "mv people.tsv sub/file",
        "cp people.tsv sub/file",
        "cp sub sub/inside",
        "fs -cp -f people.tsv people.tsv",
        "rm missing",
        "fs -rm -force people.tsv",
    ],
)
def test_what_would_lose_data_is_refused(pig, line):
    write("sub/file", "x")
    write("s.pig", line)
    before = tree()
    result = pig(line, "-p", "EMPTY=''", "--map-path", "hdfs://nn=sub")
    assert result.status in (5, 6) and "s.pig:" in result.err
    assert tree() == before and os.path.isdir("../home")


def test_removing_a_link_leaves_its_target(pig):
    write("real/file", "x")
    os.symlink("real", "link")
    os.mkdir("holder")
    os.symlink("../real", "holder/link")
    assert pig("rmf link/ holder").status == 0
    assert sorted(os.listdir()) == ["people.tsv", "real", "s.pig"] and os.listdir("real") == ["file"]


def test_only_fs_expands_globs(pig):
    for name in "a1", "a2", "b1", "c1":
        write(f"d/{name}", "")
    assert pig("rmf d/c*\nfs -rm -skipTrash d/{a,b}1\nfs -rm -f d/z*").status == 0
    assert sorted(os.listdir("d")) == ["a2", "c1"]


def test_copying_moving_and_merging(pig):
    script = f"""{LOAD}STORE people INTO 'out';
        mkdir x/y
        cp out x/y
        mv x/y/out x/moved
        copyFromLocal people.tsv x/moved/part-z
        fs -getmerge x/moved merged
        fs -appendToFile people.tsv merged
        fs -touchz x/done
        fs -test -z x/done
        fs -chmod 600 merged
        fs -rmdir x/y"""
    assert pig(script).lines == []
    assert Path("merged").read_text() == PEOPLE * 3 and os.stat("merged").st_mode & 0o777 == 0o600
    assert sorted(os.listdir("x")) == ["done", "moved"]


def test_looking_at_files(pig, folder):
    write("d/e/f", "12345")
    Path("d/z.gz").write_bytes(gzip.compress(b"zipped\n"))
    assert pig("fs -text d/*.gz\nfs -tail people.tsv").out == "zipped\n" + PEOPLE
    assert pig("ls d/e\nfs -du -s d/e\nfs -ls -R -C d").lines == [
        f"file:{folder}/d/e/f<r 1>\t5",
        "5  d/e",
        *["d/e", "d/e/f", "d/z.gz"],
    ]
    heading, entry = pig("fs -ls d/e").lines
    assert heading == "Found 1 items" and entry.split()[4::3] == ["5", "d/e/f"]


def test_cd_moves_data_paths_only(pig, folder):
    write("sub/people.tsv", "zed\t1\n")
    assert pig(f"cd sub\npwd\n{LOAD}STORE people INTO 'out';\nsh pwd").lines == [
        f"file:{folder}/sub",
        str(folder),
    ]
    assert stored("sub/out") == ["zed\t1"] and os.getcwd() == str(folder)


def test_sh_waits_for_stores_and_prints_in_order(pig):
    script = f"{LOAD}DESCRIBE people;\nSTORE people INTO 'out';\nsh cat out/part* | cut -f1\nDESCRIBE people;"
    described = "people: {name: chararray,age: int}"
    assert pig(script).lines == [described, "ada", "bob", "cy", described]
