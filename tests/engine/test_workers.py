import importlib
import os
import pickle
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

import stratoflow as sf
from stratoflow.backends import local
from stratoflow.driver import options
from tests.support import processes


def pid_after(seconds):
    time.sleep(seconds)
    return os.getpid()


def test_workers_says_where_functions_run():
    def pids(workers):
        return set(sf.Pipeline(workers=workers).create([0.0] * 20).map(pid_after).collect())

    assert pids(0) == {os.getpid()}
    assert len(found := pids(2)) == 2
    assert os.getpid() not in found
    assert pids(2) == found


def test_a_slow_job_spreads_by_itself(tmp_path):
    def meet(_):
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(os.listdir(tmp_path)) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid()

    pids = set(sf.Pipeline().create(range(8)).map(meet).collect())
    assert os.getpid() in pids
    assert len(pids) > 1 or os.cpu_count() == 1


def test_workers_follow_the_folder_the_environment_and_reloaded_modules(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "changing", raising=False)
    for version in "first", "the second":
        (tmp_path / version).mkdir()
        monkeypatch.chdir(tmp_path / version)
        monkeypatch.setenv("VERSION", version)
        source = (
            f"import os\ndef f(_): return {version!r}, os.environ['VERSION'], os.path.basename(os.getcwd())"
        )
        (tmp_path / "changing.py").write_text(source)
        importlib.invalidate_caches()
        module = importlib.reload(importlib.import_module("changing"))
        assert sf.Pipeline(workers=1).create([0]).map(module.f).collect() == [(version,) * 3]


@pytest.mark.parametrize("options", [{"workers": -1}, {"memory": "lots"}, {"memory": 0}, {"partitions": 0}])
def test_options_are_checked(options):
    with pytest.raises(sf.PlanError, match=next(iter(options))):
        sf.Pipeline(**options)


def test_long_chains_and_wide_unions():
    p = sf.Pipeline(workers=0)
    lifted = looped = p.create(range(5))
    for _ in range(600):
        lifted, looped = lifted.map(lambda x: x + 1), looped.flat_map(lambda x: iter([x + 1]))
    assert lifted.collect() == looped.collect() == list(range(600, 605))
    union = p.create([])
    for index in range(300):
        union = union.union(p.create([index]))
    assert union.collect() == list(range(300))


def test_a_worker_that_dies_halfway_through_a_result_is_replaced(tmp_path):
    def die_once(x):
        def write_half(message, pipe):
            pipe.write(pickle.dumps(message)[:-9])
            pipe.flush()
            os._exit(1)

        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            importlib.import_module("stratoflow.backends.worker").send = write_half
        return x

    assert sf.Pipeline(workers=1).create([1]).map(die_once).collect() == [1]
    assert (tmp_path / "died").exists()


def test_a_workers_death_is_noticed_though_its_child_lives_on(tmp_path):
    def die_once(x):
        if not (tmp_path / "child").exists():
            if not (child := os.fork()):
                time.sleep(600)
                os._exit(0)
            (tmp_path / "child").write_text(str(child))
            os._exit(1)
        return x

    try:
        assert sf.Pipeline(workers=1).create([1]).map(die_once).collect() == [1]
    finally:
        os.kill(int((tmp_path / "child").read_text()), signal.SIGKILL)


HOLDS_THE_GIL = """
import os, re, stratoflow as sf

def backtrack(text):
    print(os.getpid(), flush=True)
    return re.match("(a+)+$", text)

sf.Pipeline(workers=1).create(["a" * 60 + "b"]).map(backtrack).collect()
"""


def test_a_worker_that_holds_the_gil_dies_with_its_driver(tmp_path):
    with processes.start(tmp_path, HOLDS_THE_GIL) as driver:
        worker = int(driver.stdout.readline())
        driver.kill()
    try:
        processes.wait_until(lambda: not processes.is_running(worker), 10)
    except AssertionError:
        os.kill(worker, signal.SIGKILL)
        raise


def test_workers_have_the_interpreters_flags_and_need_no_standard_streams():
    script = """
import os, stratoflow as sf
for stream in range(3):
    os.close(stream)
flags = sf.Pipeline(workers=1).create([0]).map(lambda _: eval("__import__('sys').flags.utf8_mode"))
os._exit(7 * flags.collect()[0])
"""
    assert subprocess.run([sys.executable, "-X", "utf8", "-c", script], timeout=60).returncode == 7


def test_the_error_says_how_the_worker_died():
    with pytest.raises(sf.ResourceError, match="The last one exited with status 7"):
        sf.Pipeline(workers=1).create([7]).map(os._exit).collect()


@pytest.mark.parametrize(("rows", "limit", "at_once"), [(10, None, 0), (10**6, None, 1), (10**6, 3, 0)])
def test_only_a_large_job_starts_workers_before_its_first_task(monkeypatch, rows, limit, at_once):
    def run(backend, *arguments):
        raise InterruptedError(len(backend._workers))

    monkeypatch.setattr(options, "usable_cores", lambda: 2)
    monkeypatch.setattr(local, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(local.LocalBackend, "run", run)
    numbers = sf.Pipeline().create(range(rows)).map(pid_after)
    with pytest.raises(InterruptedError, match=str(at_once)):
        numbers.take(limit) if limit else numbers.collect()


def test_a_job_puts_back_the_switch_interval():
    before = sys.getswitchinterval()
    with pytest.raises(sf.FunctionError):
        sf.Pipeline().create(["x"]).map(pid_after).collect()
    assert sys.getswitchinterval() == before


@pytest.mark.parametrize("partitions", [None, 16])
def test_the_last_tasks_are_the_smallest_unless_partitions_were_asked_for(tmp_path, partitions):
    lines = [f"{number:0999}" for number in range(5200)]
    (tmp_path / "in.txt").write_text("\n".join(lines))
    with sf.Pipeline(workers=2, partitions=partitions) as p:
        p.read_text(tmp_path / "in.txt").map(lambda line: eval("line")).write_text(tmp_path / "out")
    parts = [path.read_text().split() for path in sorted((tmp_path / "out").glob("part-*"))]
    assert [line for part in parts for line in part] == lines
    assert (len(parts), round(len(parts[0]) / len(parts[-1]))) == (16, 1 if partitions else 4)
