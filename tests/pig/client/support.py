import os
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

PEOPLE = "ada\t36\nbob\t25\ncy\t36\n"
LOAD = "people = LOAD 'people.tsv' AS (name:chararray, age:int);\n"
PIG = [sys.executable, "-c", "from stratoflow.cli import main; main()", "pig"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return self.out.splitlines()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text))
    return path


def stored(folder):
    return [line for part in sorted(Path(folder).glob("part-*")) for line in part.read_text().splitlines()]


def tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_running(pid):
    """A process that nobody has waited for yet does not count."""
    state = os.popen(f"ps -o stat= -p {pid}").read().strip()
    return bool(state) and not state.startswith("Z")
