"""A grid on a real Ray cluster."""

import importlib
import os
import signal

import pytest

import stratoflow as sf
from stratoflow.compute import Grid, Job
from tests.compute.support import (
    PATIENCE,
    Scripted,
    Stoppable,
    barrier,
    die_once,
    fail,
    holding,
    race,
    wait_for_file,
    where,
)
from tests.support import processes


@pytest.fixture(scope="module")
def grid(cluster):
    with Grid(cluster=cluster.address, timeout=PATIENCE) as shared:
        yield shared


def test_each_ray_node_has_a_node(cluster, grid):
    def ray_node():
        import ray

        return ray.get_runtime_context().get_node_id()

    assert sorted(grid.broadcast(ray_node)) == sorted(cluster.nodes)
    assert len(grid.remote().nodes) == 1
    assert grid.apply(len, ["Hello", "Grid", "Enabled", "World!"]) == [5, 4, 7, 6]


def test_sessions(grid):
    assert grid.call([barrier] * 20) == [20] * 20
    first, *others = grid.apply(race, range(6))
    assert others == [first] * 5


def test_errors_and_cancellation(grid, tmp_path):
    with pytest.raises(sf.FunctionError, match="no other node") as caught:
        grid.call(fail)
    assert isinstance(caught.value.__cause__, ValueError)
    future = grid.call_async(Stoppable(tmp_path))
    wait_for_file(tmp_path / "started")
    assert future.cancel()
    assert wait_for_file(tmp_path / "cancelled")


def test_the_programs_modules_and_classes_travel(grid, tmp_path, monkeypatch):
    (tmp_path / "only_on_the_driver.py").write_text("def double(x): return 2 * x")
    monkeypatch.syspath_prepend(tmp_path)
    double = importlib.import_module("only_on_the_driver").double

    class Doubling(Job):
        def execute(self):
            return Doubling(double(*self.arguments))

    assert [(type(x), x.arguments) for x in grid.broadcast(Doubling(4))] == [(Doubling, (8,))] * 2


def test_a_crashed_actor_is_replaced(grid):
    [before] = grid.remote().nodes
    assert grid.remote().call(die_once) != before
    assert len(grid.nodes) == 2


def test_a_node_that_joins_gets_work_and_its_jobs_survive_its_death(cluster, grid, tmp_path):
    added = cluster.add_node(resources={"disk": 2})
    [node] = processes.wait_until(lambda: grid.where(disk=2).nodes, PATIENCE)
    assert grid.youngest().call(where) == node
    future = grid.execute_async(Scripted({holding(tmp_path): node}))
    pid = int(wait_for_file(tmp_path / "held"))
    cluster.kill_node(added)
    processes.wait_until(lambda: not processes.is_running(pid), PATIENCE)
    (tmp_path / "go").touch()
    [result] = future.result()
    assert result.node != node and result.context.attempt == 2
    processes.wait_until(lambda: len(grid.nodes) == 2, PATIENCE)


def test_no_node_outlives_a_killed_driver(cluster, tmp_path):
    source = """
        import os, sys, time
        from pathlib import Path
        from stratoflow.compute import Grid

        grid = Grid(cluster=sys.argv[1])
        grid.broadcast_async(lambda: time.sleep(600))
        Path("pids").write_text(" ".join(map(str, grid.broadcast(os.getpid))))
        time.sleep(600)
    """
    with processes.start(tmp_path, source, cluster.address) as driver:
        try:
            pids = list(map(int, wait_for_file(tmp_path / "pids").split()))
        finally:
            os.kill(driver.pid, signal.SIGKILL)
    assert len(pids) == 2
    processes.wait_until(lambda: not any(map(processes.is_running, pids)), PATIENCE)
