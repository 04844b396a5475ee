"""Kills a job's driver, or a worker, at random moments while it overwrites its output again and again.

python -m tests.support.kills COUNT
"""

import itertools
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import stratoflow as sf
import stratoflow.runtime.task  # so that each forked driver has DuckDB and Arrow at once
from tests.support import processes

ROWS, KEYS = 3000, 700
# With the number of workers. They are slow to start, so most jobs have none.
VICTIMS = [("driver", 0), ("worker", 1), ("driver", 0), ("driver", 2), ("driver", 0)]


def overwrite(output, version, workers):
    def keyed(number):
        if number % 500 == 0:
            Path(f"pid-{os.getpid()}").touch()
        return number % KEYS, number

    with sf.Pipeline(workers=workers, partitions=2 + version % 2) as p:
        sums = p.create(range(ROWS)).map(keyed).reduce_by_key(lambda a, b: a + b)
        sums.map(lambda pair: f"{version} {pair[0]} {pair[1]}").write_text(output, mode="overwrite")


def whole_version(output):
    """Which version a plain reader finds. It must be all there, with nothing of another."""
    assert output.is_file() or (output / "_SUCCESS").exists()
    parts = [output] if output.is_file() else output.glob("part-*")
    lines = sorted(line for part in parts for line in part.read_text().splitlines())
    version = int(lines[0].split()[0])
    assert lines == sorted(f"{version} {key} {sum(range(key, ROWS, KEYS))}" for key in range(KEYS))
    return version


def start_driver(output, workers):
    """Its id, and a stream of the versions that it has finished."""
    read, write = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(read)
            for version in itertools.count():
                overwrite(output, version, workers)
                os.write(write, b"%d\n" % version)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(write)
    return pid, os.fdopen(read)


def kill_once(seed):
    chance = random.Random(seed)
    victim, workers = VICTIMS[seed % len(VICTIMS)]
    output = Path(chance.choice(["out", "out", "out.txt"]))
    driver, finished = start_driver(output, workers)
    marked = lambda: sorted(int(marker.name[4:]) for marker in Path().glob("pid-*"))
    try:
        next(finished)  # what the last kill left has not blocked it
        began, last = time.monotonic(), int(next(finished))
        time.sleep(chance.uniform(0, time.monotonic() - began))
        if victim == "worker":
            os.kill(chance.choice(marked()), signal.SIGKILL)
            next(finished)
            last = int(next(finished))
    finally:
        os.kill(driver, signal.SIGKILL)
        status = os.waitpid(driver, 0)[1]
    assert os.WIFSIGNALED(status), "the job failed by itself"
    found = whole_version(output)
    processes.wait_until(lambda: not any(map(processes.is_running, marked())))
    with finished:
        last = max([last, *map(int, finished)])
    assert found == whole_version(output)
    assert found in (last, last + 1)
    assert len(list(Path().glob(".stratoflow-*-*"))) <= 2, "staging folders pile up"
    for marker in Path().glob("pid-*"):
        marker.unlink()
    return victim, "old" if found == last else "new"


def main(count):
    with tempfile.TemporaryDirectory(prefix="kills-") as folder:
        os.chdir(folder)
        tempfile.tempdir = folder
        for seed in range(int(count)):
            print(seed, *kill_once(seed), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
