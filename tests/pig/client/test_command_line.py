import os
import subprocess
from pathlib import Path

import pytest

from tests.pig.client.support import LOAD, PIG, stored, tree, write

OLDER = LOAD + "older = FILTER people BY age > $AGE; DUMP older;"


@pytest.mark.parametrize(
    "arguments",
    [
        "-x local -p AGE=30 s.pig",
        "-exectype local -param AGE=30 -file s.pig",
        "--param=AGE=30 -f s.pig --no-optimize --partitions 2 --memory 200MB --workers 0",
        "s.pig -p AGE=30",
        "-Dmapred.job.queue.name=x -D a=b -useHCatalog -l log -d INFO -4 conf -b -w -N -t All -m ages s.pig",
    ],
)
def test_spellings_of_flags(command, arguments):
    write("s.pig", OLDER)
    write("ages", "AGE = 30")
    assert command("pig", *arguments.split()).lines == ["(ada,36)", "(cy,36)"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("-dryrn s.pig", 7, "-dryrun"),
        ("-x cloud s.pig", 4, "no mode cloud"),
        ("s.pig AGE=3", 4, "-p NAME=VALUE"),
        ("-p", 4, "requires an argument"),
        ("--java a.B s.pig", 4, "CLASS=FILE.py:NAME"),
        ("--java a.B=none.py:f s.pig", 4, "no file none.py"),
        ("missing.pig", 5, "Cannot read missing.pig"),
        ("-e sh exit 9", 5, "status 9"),
        ("-e fs -cat missing", 5, "missing does not exist"),
        ("s.pig", 6, "$AGE has no value"),
        ("-D default_parallel=many -p AGE=1 s.pig", 6, "whole number"),
    ],
)
def test_exit_codes(command, arguments, status, message):
    write("s.pig", OLDER)
    result = command("pig", *arguments.split())
    assert (result.status, result.out) == (status, "")
    assert message in result.err and "Traceback" not in result.err


def test_set_beats_the_flag_which_beats_the_file(pig):
    write("p.properties", "# comment\na=file\nb : file\nc file\nd = one \\\n    two\n")
    result = pig("set a script\nset", "-Da=flag", "-Db=flag", "-P", "p.properties")
    assert result.lines == ["a=script", "b=flag", "c=file", "d=one two"]


def test_dry_run_writes_the_script_and_runs_none_of_it(pig):
    script = "DEFINE keep(r) RETURNS void { STORE $r INTO '$OUT'; };\nsh touch ran\n" + LOAD + "keep(people);"
    assert pig(script, "-r", "-p", "OUT=out").status == 0
    assert "STORE people INTO 'out'" in Path("s.pig.expanded").read_text()
    assert sorted(os.listdir()) == ["people.tsv", "s.pig", "s.pig.expanded", "s.pig.substituted"]


def test_a_script_on_stdin():
    result = subprocess.run([*PIG, "-p", "AGE=30"], input=OLDER, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "(ada,36)\n(cy,36)\n", "")


def test_run_takes_a_pig_program(command):
    write("s.pig", LOAD + "STORE people INTO '$OUT';")
    assert command("run", "--partitions", "2", "s.pig", "OUT=out").status == 0
    assert len(stored("out")) == 3


def test_info_plans_each_job_and_touches_nothing(command):
    script = f"""%declare X `touch ran`
        rmf old
        {LOAD}piped = STREAM people THROUGH `tee streamed`;
        STORE piped INTO '$OUT';
        again = LOAD '$OUT'; DUMP again;"""
    write("s.pig", script)
    write("old/part", "x")
    before = tree()
    result = command("info", "s.pig", "OUT=out")
    assert "Job 1" in result.lines and "Stage 1" in result.out and "LOAD again" in result.out
    assert tree() == before
