"""Output is all or nothing, and nothing outlives the job."""

import os
import signal
import tempfile
import time

import pytest

import stratoflow as sf
from tests.support import processes
from tests.support.values import opaque


def lines_of(path):
    return sf.Pipeline().read_text(path).collect()


def test_a_run_commits_all_its_sinks_or_none(options, tmp_path):
    with sf.Pipeline(**options) as p:
        p.create(["old"]).write_text(tmp_path / "a")
    with pytest.raises(sf.FunctionError), sf.Pipeline(**options) as p:
        p.create(["new"]).write_text(tmp_path / "a", mode="overwrite")
        p.create(["new"]).write_text(tmp_path / "b.txt")
        p.create(range(-500, 1)).map(opaque(lambda x: 1 / x)).write_text(tmp_path / "c")
    assert lines_of(tmp_path / "a") == ["old"]
    assert os.listdir(tmp_path) == ["a"]


def test_overwriting_its_own_input_leaves_no_stale_parts(p, tmp_path):
    p.create(range(100)).shard(9).write_text(tmp_path / "data")
    p.run()
    p.read_text(tmp_path / "data").map(lambda x: int(x) + 1).shard(2).write_text(
        tmp_path / "data", mode="overwrite"
    )
    p.run()
    p.create([0]).write_text(tmp_path / "data", mode="append")
    p.run()
    assert sorted(map(int, lines_of(tmp_path / "data"))) == list(range(101))


def test_nothing_else_is_overwritten(p, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    for mode in "error", "overwrite":
        with pytest.raises(sf.OutputError):
            p.create([1]).write_text(tmp_path, mode=mode)
    p.create([1]).write_text(tmp_path / "twice")
    with pytest.raises(sf.OutputError, match="twice"):
        p.create([2]).write_text(tmp_path / "twice")
    assert (tmp_path / "thesis.tex").read_text() == "years of work"


def test_a_write_that_never_ran_is_reported_at_exit(tmp_path):
    result = processes.run(
        tmp_path, "import stratoflow as sf\np = sf.Pipeline()\np.create([1]).write_text('out')"
    )
    assert "script.py:3" in result.stderr
    assert "never written" in result.stderr


def test_a_killed_workers_task_is_retried(tmp_path):
    def die_once(x):
        if x == 700 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    with sf.Pipeline(workers=2) as p:
        p.create(range(1000)).map(die_once).write_text(tmp_path / "out")
    assert (tmp_path / "died").exists()
    assert lines_of(tmp_path / "out") == list(map(str, range(1000)))


def test_a_task_that_always_kills_its_worker_fails_the_job():
    with pytest.raises(sf.ResourceError, match="died 3 times"):
        sf.Pipeline(workers=1).create([1]).map(os._exit).collect()


ENDLESS = """
import os, sys, time, stratoflow as sf

def slow(x):
    open(f"pid-{os.getpid()}", "w").close()
    while sys.argv[2] == "spin":
        pass
    time.sleep(600)

with sf.Pipeline(workers=eval(sys.argv[1])) as p:
    numbers = p.create(range(200_000))
    if sys.argv[2] == "sql":
        open(f"pid-{os.getpid()}", "w").close()
        endless = numbers.cross(numbers).filter(lambda pair: pair[0] * pair[1] == -1)
    else:
        endless = numbers.map(slow)
    endless.write_text("out", mode="overwrite")
"""


@pytest.mark.parametrize(
    ("how", "workers", "work", "count"),
    [
        (signal.SIGINT, 2, "sleep", 2),
        (signal.SIGINT, 0, "spin", 1),
        (signal.SIGINT, 0, "sleep", 1),
        (signal.SIGINT, None, "sql", 1),
        (signal.SIGKILL, 2, "sleep", 2),
        (signal.SIGKILL, 0, "sleep", 1),
    ],
)
def test_stopping_the_driver_loses_nothing_and_leaves_nothing(
    tmp_path, monkeypatch, how, workers, work, count
):
    with sf.Pipeline() as p:
        p.create(["old"]).write_text(tmp_path / "out")
    script = ENDLESS.replace('sys.argv[2] == "spin"', repr(work == "spin"))
    interruptible = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    driver = processes.start(tmp_path, script, workers, work, preexec_fn=interruptible)
    try:
        processes.wait_until(lambda: len(list(tmp_path.glob("pid-*"))) >= count)
        time.sleep(0.5)
        assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "tmp").iterdir())
        driver.send_signal(how)
        driver.wait(timeout=20)
    finally:
        driver.kill()
    for marker in tmp_path.glob("pid-*"):
        processes.wait_until(lambda marker=marker: not processes.is_running(int(marker.name[4:])), 20)
        marker.unlink()
    driver.communicate()
    assert lines_of(tmp_path / "out") == ["old"]
    assert how == signal.SIGKILL or not os.listdir(tmp_path / "tmp")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    with sf.Pipeline() as p:
        p.create(["new"]).write_text(tmp_path / "out", mode="overwrite")
    assert lines_of(tmp_path / "out") == ["new"]
    assert sorted(os.listdir(tmp_path)) == ["out", "script.py", "tmp"]
    assert not os.listdir(tmp_path / "tmp")


FULL_DISK = """
import resource, signal, sys, stratoflow as sf

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    with sf.Pipeline(memory="60MB") as p:
        numbers = p.create(range(500_000))
        spilled = numbers.map(lambda n: f"{n * 7 % 500_000:0200}").sort()
        rows = {"shuffle": numbers.shard(2), "spill": spilled, "sink": numbers}[sys.argv[1]]
        rows.write_text("out", mode="overwrite")
except sf.StratoflowError as error:
    print(type(error).__name__)
"""


@pytest.mark.parametrize(
    ("where", "error"), [("shuffle", "ResourceError"), ("spill", "ResourceError"), ("sink", "OutputError")]
)
def test_a_full_disk(tmp_path, where, error):
    with sf.Pipeline() as p:
        p.create(["old"]).write_text(tmp_path / "out")
    assert processes.run(tmp_path, FULL_DISK, where).stdout.strip() == error
    assert lines_of(tmp_path / "out") == ["old"]
    assert not os.listdir(tmp_path / "tmp")
