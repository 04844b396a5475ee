import os
import signal
import subprocess
from pathlib import Path

import pytest

from stratoflow.pig.streaming.process import _lines
from tests.pig.client.support import LOAD, PIG, eventually, is_running, stored, tree, write


@pytest.fixture
def streamed(pig):
    def run(definition, *flags):
        return pig(f"DEFINE c {definition};\n{LOAD}out = STREAM people THROUGH c;\nDUMP out;", *flags)

    return run


def test_more_than_a_pipe_holds_in_every_direction(pig):
    write("many", "".join(f"{n}\tsome text to fill the line\n" for n in range(40_000)))
    script = "a = LOAD 'many'; b = STREAM a THROUGH `tee -a /dev/stderr | sed p`; STORE b INTO 'out';"
    result = pig(script)
    assert result.status == 0 and result.err.count("\n") == 40_000
    assert stored("out")[::2] == Path("many").read_text().splitlines()


def test_one_process_sees_all_rows_however_they_are_cut(streamed):
    assert streamed("`wc -l | tr -d ' '`", "--partitions", "3").lines == ["(3)"]
    counts = streamed("`wc -l | tr -d ' '`", "--partitions", "3", "-Dstratoflow.stream.parallel=true").lines
    assert len(counts) > 1 and sum(int(count[1:-1]) for count in counts) == 3


def test_no_rows_start_no_command(streamed):
    write("people.tsv", "")
    assert streamed("`echo started`").lines == []


def test_input_and_output_files_touch_nothing_of_ours(streamed):
    write("sub/in", "precious")
    write("sub/tool.sh", "sort -r sub/in > result; echo chatter")
    write("s.pig", "")
    before = set(tree())
    result = streamed("`sh sub/tool.sh` INPUT('sub/in' USING PigStreaming(';')) OUTPUT('result')")
    assert result.lines == ["(cy;36)", "(bob;25)", "(ada;36)"] and result.err == "chatter\n"
    assert set(tree()) == before and Path("sub/in").read_text() == "precious"


def test_absolute_file_names_serve_parallel_tasks(streamed, folder):
    definition = f"`cut -f1 {folder}/i > {folder}/o` INPUT('{folder}/i') OUTPUT('{folder}/o')"
    flags = "--workers 2 --partitions 3 -Dstratoflow.stream.parallel=true"
    assert streamed(definition, *flags.split()).lines == ["(ada)", "(bob)", "(cy)"]


def test_shipped_and_cached_files_are_in_the_commands_folder(streamed):
    os.chmod(write("bin/pick", "#!/bin/sh\ngrep -f wanted\n"), 0o755)
    write("lists/names", "bob\n")
    assert streamed("`pick` SHIP('bin/pick') CACHE('lists/names#wanted')").lines == ["(bob,25)"]


@pytest.mark.parametrize("status", [0, 1])
def test_what_a_command_leaves_in_its_private_folder_is_kept(streamed, status):
    for name in "lists/names", "inbox/letter", "notes", "log":
        write(name, f"{name}\n")
    before = set(os.listdir())
    steps = "tee copy; mv inbox/letter .; mkdir new; ls names > new/seen; mv log log.1; echo fresh > log"
    result = streamed(f"`{steps}; sed -i s/no/vo/ notes; exit {status}` SHIP('lists/names')")
    assert bool(result.status) == bool(status)
    expected = {
        "letter": "inbox/letter",
        "new/seen": "names",
        "log": "fresh",
        "log.1": "log",
        "notes": "votes",
    }
    assert {name: Path(name).read_text().strip() for name in expected} == expected
    assert set(os.listdir()) - before - {"s.pig"} == {"copy", "letter", "new", "log.1"}
    assert len(Path("copy").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("`cat; echo last words >&2; exit 3`", "exited with status 3\n  last words"),
        ("`no_such_tool`", "not found"),
        ("`true` OUTPUT('result')", "did not write its output file"),
        ("`cat` SHIP('missing')", "no file missing"),
    ],
)
def test_a_failed_command_says_why(streamed, definition, message):
    result = streamed(definition)
    assert (result.status, result.out) == (6, "") and message in result.err and "s.pig:" in result.err


def test_lines_end_alike_wherever_the_chunks_do():
    text = b"a\r\nb\r\rc\n\nd"
    for size in range(1, len(text) + 1):
        assert list(_lines(text[at : at + size] for at in range(0, len(text), size))) == text.splitlines()


def test_a_failed_command_leaves_no_child(streamed):
    write("fail.sh", "sleep 60 > /dev/null & echo $! > pid; exit 1")
    assert streamed("`sh fail.sh`").status == 6
    eventually(lambda: not is_running(int(Path("pid").read_text())), 5)


@pytest.mark.parametrize(
    ("how", "workers"), [(signal.SIGINT, "0"), (signal.SIGINT, "1"), (signal.SIGKILL, "0")]
)
def test_no_child_outlives_the_run(how, workers):
    write("slow.sh", "sleep 60 & echo $! > new; mv new pid; wait")
    script = f"{LOAD}a = STREAM people THROUGH `sh slow.sh`; STORE a INTO 'out';"
    with subprocess.Popen([*PIG, "--workers", workers, "-e", script], stderr=subprocess.PIPE) as process:
        eventually(lambda: os.path.exists("pid"))
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    eventually(lambda: not is_running(int(Path("pid").read_text())), 5)
    assert process.returncode and not os.path.exists("out")
