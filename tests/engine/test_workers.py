import importlib
import os
import sys
import time

import pytest

import stratoflow as sf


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
        import gc

        from loky.backend.queues import SimpleQueue

        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            [results] = (each for each in gc.get_objects() if type(each) is SimpleQueue)
            os.write(results._writer.fileno(), (1000).to_bytes(4) + b"the start")
            os._exit(1)
        return x

    assert sf.Pipeline(workers=1).create([1]).map(die_once).collect() == [1]
    assert (tmp_path / "died").exists()
