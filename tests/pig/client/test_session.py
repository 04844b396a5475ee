import gzip
import os
import subprocess
from pathlib import Path

import pytest

from tests.pig.client.support import LOAD, PEOPLE, PIG, stored, write

RAISES = "REGISTER 'f.py' USING jython AS f;\n" + LOAD + "bad = FOREACH people GENERATE f.fail(name);\n"


@pytest.fixture(autouse=True)
def functions(folder):
    write(
        "f.py",
        """
        def fail(name):
            raise ValueError("no " + name)

        @outputSchema("name:chararray")
        def logged(name):
            with open("calls", "a") as file:
                file.write(name + " ")
            return name
        """,
    )


def test_an_error_on_the_last_line_comes_before_any_work(pig):
    write("old/keep", "x")
    result = pig(f"rmf old\nsh touch ran\n{LOAD}STORE people INTO 'out';\nDUMP people;\nDUMP peeple;")
    assert (result.status, result.out) == (6, "")
    assert "s.pig:6:6" in result.err and "Did you mean people?" in result.err
    assert sorted(os.listdir()) == ["f.py", "old", "people.tsv", "s.pig"]


def test_an_error_in_a_called_script_comes_before_any_work(pig):
    write("child.pig", "x = FOREACH people GENERATE $FIELD;")
    result = pig(f"{LOAD}DUMP people;\nrun -param FIELD=nme child.pig")
    assert (result.status, result.out) == (6, "")
    assert "child.pig:1" in result.err


def test_a_script_may_use_the_files_that_it_makes(pig):
    write("made/g.py", "@outputSchema('n:int')\ndef one(): return 1")
    write("made/child.pig", "ones = FOREACH again GENERATE name, g.one();")
    script = f"""{LOAD}STORE people INTO 'typed' USING PigStorage(',', '-schema');
        mv typed moved
        again = LOAD 'moved' USING PigStorage(',');
        names = FOREACH again GENERATE name;
        sh cp made/* .
        REGISTER 'g.py' USING jython AS g;
        run child.pig
        DUMP ones;"""
    assert pig(script).lines == ["(ada,1)", "(bob,1)", "(cy,1)"]


def test_backticks_run_once_and_in_their_turn(pig):
    write("child.pig", "%declare N `cat out/part* | wc -l`\nsh echo $N")
    script = f"%declare A `echo x >> log; echo 1`\n{LOAD}STORE people INTO 'out';\nexec child.pig"
    assert pig(script).lines == ["3"]
    assert Path("log").read_text() == "x\n"


def test_stores_share_their_work(pig):
    script = f"""REGISTER 'f.py' USING jython AS f; {LOAD}
        names = FOREACH people GENERATE f.logged(name);
        STORE names INTO 'one';
        other = LOAD 'people.tsv';
        short = FILTER names BY name != 'bob' AND SIZE(name) < 3;
        STORE short INTO 'two';"""
    assert pig(script).status == 0
    assert sorted(Path("calls").read_text().split()) == ["ada", "bob", "cy"]
    assert (stored("one"), stored("two")) == (["ada", "bob", "cy"], ["cy"])


@pytest.mark.parametrize("load_first", [True, False])
def test_a_load_waits_for_the_store_that_makes_its_input(pig, load_first):
    parts = ["again = LOAD 'o*/part-*';\n", "STORE people INTO 'out';\n"]
    assert pig(LOAD + "".join(parts[:: 1 if load_first else -1]) + "STORE again INTO 'copy';").status == 0
    assert stored("copy") == PEOPLE.splitlines()


@pytest.mark.parametrize("bad", ["", "bad = LOAD 'missing';", "bad = STREAM people THROUGH `false`;"])
def test_the_other_stores_commit_after_one_fails(pig, bad):
    script = f"""{RAISES}{bad} good = FOREACH people GENERATE f.logged(name);
        STORE good INTO 'before'; STORE bad INTO 'bad'; STORE people INTO 'after';
        ls before
        STORE people INTO 'later';"""
    result = pig(script)
    assert result.status == 3 and "Nothing was stored into bad" in result.err
    assert [len(stored(name)) for name in ("before", "after", "later")] == [3, 3, 3]
    assert not [name for name in os.listdir() if "bad" in name]
    assert sorted(Path("calls").read_text().split()) == ["ada", "bob", "cy"]


@pytest.mark.parametrize("line", ["rmf old", "mv old new", "fs -cp -f people.tsv old/x", "sh rm -r old"])
def test_after_a_failed_store_no_command_changes_files(pig, line):
    write("old/x", "precious")
    script = f"{RAISES}STORE bad INTO 'bad'; STORE people INTO 'good';\n{line}\nDUMP people;"
    result = pig(script)
    assert (result.status, result.out) == (3, "") and "no ada" in result.err and "stops here" in result.err
    assert Path("old/x").read_text() == "precious" and len(stored("good")) == 3
    assert "(ada,36)" in pig(script.replace("good", "fine"), "-Dstratoflow.commands.after.failure=true").out


def test_stop_on_failure_commits_nothing_and_goes_no_further(pig):
    result = pig(f"{RAISES}STORE people INTO 'good'; STORE bad INTO 'bad';\nsh touch later", "-F")
    assert result.status == 2 and result.err.count("no ada") == 1
    assert not {"good", "bad", "later"} & set(os.listdir())


def test_an_output_in_the_way_refuses_the_whole_batch(pig):
    write("old/part-m-00000", "old\n")
    result = pig(f"{LOAD}STORE people INTO 'new';\nSTORE people INTO 'old';")
    assert result.status == 6 and "s.pig:3" in result.err and "already exists" in result.err
    assert stored("old") == ["old"] and not os.path.exists("new")


def test_two_stores_into_one_folder_are_refused(pig):
    assert "written twice" in pig(f"{LOAD}STORE people INTO 'out';\nSTORE people INTO './out/';").err


def test_bad_values_are_counted_on_stderr(pig):
    Path("junk").write_bytes(b"1\ta\nx\t\xff\ny\tb\n2147483647\tc\n")
    result = pig("a = LOAD 'junk' AS (n:int, s:chararray); b = FOREACH a GENERATE n + 1, s; DUMP b;")
    assert result.lines == ["(2,a)", "(,\ufffd)", "(,b)", "(-2147483648,c)"]
    for count in "2 (FIELD_DISCARDED", "1 (OVERFLOW", "1 (INVALID_UTF8":
        assert count in result.err


def test_default_parallel_sets_the_parts_after_a_shuffle(pig):
    script = f"""SET default_parallel 3; SET mapreduce.map.memory.mb 4096; REGISTER /no/such.jar;
        {LOAD}ages = FOREACH (GROUP people BY age) GENERATE group;
        STORE ages INTO 'ages'; STORE people INTO 'plain';
        set default_parallel"""
    assert pig(script).lines == ["default_parallel=3"]
    assert [len(list(Path(name).glob("part-*"))) for name in ("ages", "plain")] == [3, 1]
    assert sorted(stored("ages")) == ["25", "36"]


def test_properties_compress_the_output(pig):
    script = f"""SET output.compression.enabled true;
        SET output.compression.codec org.apache.hadoop.io.compress.GzipCodec;
        {LOAD}STORE people INTO 'out';"""
    assert pig(script).status == 0
    assert gzip.decompress(Path("out/part-m-00000.gz").read_bytes()).decode() == PEOPLE


def test_exec_hides_aliases_both_ways(pig):
    write("child.pig", "inner_one = LOAD 'people.tsv';")
    assert "no alias inner_one" in pig("exec child.pig\nDUMP inner_one;").err
    write("child.pig", "DUMP people;")
    assert "no alias people" in pig(f"{LOAD}exec child.pig").err


def test_a_closed_pipe_ends_the_dump_but_not_the_script():
    write("many", "row\n" * 100_000)
    script = "a = LOAD 'many'; DUMP a; DESCRIBE a; DUMP a; STORE a INTO 'out';"
    with subprocess.Popen([*PIG, "-e", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"(row)\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert len(stored("out")) == 100_000


def test_explain_shows_a_plan_and_runs_nothing(pig):
    from xml.etree import ElementTree

    write("job.pig", f"sh touch ran\n{LOAD}ages = GROUP people BY age; STORE ages INTO '$OUT';")
    assert "Stage 1" in pig("explain -script job.pig -param OUT=out").out
    assert pig(f"{LOAD}ages = GROUP people BY age;\nexplain -xml -out plan.xml ages").lines == []
    assert [each.get("inputs") for each in ElementTree.parse("plan.xml").getroot()] == ["", "1"]
    assert "1 -> 2;" in pig(f"{LOAD}ages = GROUP people BY age;\nexplain -dot").out
    assert not {"ran", "out"} & set(os.listdir())


def test_illustrate_shows_example_rows(pig):
    result = pig(f"{LOAD}young = FILTER people BY age < 30;\nILLUSTRATE young;")
    assert "young" in result.out and "bob" in result.out
