import socket
from collections import Counter

import pytest

import stratoflow as sf
from stratoflow.compute import Balancer, Grid, RoundRobin, WeightedRandom
from tests.compute.support import Scripted, die_once, fail, holding, values, wait_for_file, where


def test_round_robin_has_one_cursor_for_all_tasks(grid):
    assert Counter(grid.call(where) for _ in range(6)) == dict.fromkeys(grid.nodes, 2)


def test_round_robin_per_task_starts_anywhere_and_uses_every_node(grid):
    balancer = RoundRobin(per_task=True)
    runs = [grid.call([where] * 3, balancer=balancer) for _ in range(30)]
    assert all(set(run) == set(grid.nodes) for run in runs)
    assert len({run[0] for run in runs}) > 1


def test_weighted_random(grid):
    assert set(grid.call([where] * 100, balancer=WeightedRandom())) == set(grid.nodes[1:])


def test_a_balancer_of_ones_own(grid):
    class Picking(Balancer):
        def __init__(self, choose):
            self.choose = choose

        def pick(self, nodes, job):
            return self.choose(nodes)

    assert grid.call([where] * 2, balancer=Picking(lambda nodes: nodes[-1])) == [grid.nodes[-1]] * 2
    with pytest.raises(sf.PlanError, match="must pick one of the nodes"):
        grid.call(where, balancer=Picking(len))
    with pytest.raises(sf.FunctionError, match="load balancer failed: IndexError"):
        grid.call(where, balancer=Picking(lambda nodes: nodes[9]))


def test_groups(grid):
    first, second, third = grid.nodes
    large = grid.where(role="large")
    for group, nodes in [
        (large, [second, third]),
        (grid.where(lambda node: "weight" in node.attributes), [first]),
        (grid.only(first, third.id), [first, third]),
        (grid.others(second), [first, third]),
        (grid.others(large), [first]),
        (grid.on_host(socket.gethostname()), [first, second, third]),
        (large.oldest(), [second]),
        (large.youngest(), [third]),
    ]:
        assert group.nodes == group.broadcast(where) == nodes
    one = large.random()
    assert [one.call(where) for _ in range(10)] == one.nodes * 10
    assert one.nodes[0] in large.nodes


def test_an_empty_group_is_an_error(grid):
    for group in grid.where(role="none"), grid.remote(), grid.remote().random():
        with pytest.raises(sf.ResourceError, match="group of nodes is empty"):
            group.call(int)


def test_a_group_confines_map_and_failover(grid):
    large, task = grid.where(role="large"), Scripted([fail])
    with pytest.raises(sf.FunctionError):
        large.execute(task)
    assert {result.node for result in task.seen} == set(large.nodes)
    with pytest.raises(sf.PlanError, match="outside its group"):
        large.execute(Scripted({int: grid.nodes[0]}))


def test_a_group_follows_membership():
    with Grid(nodes=[{"role": "a"}, {"role": "b"}]) as grid:
        first, second = grid.nodes
        oldest = grid.oldest()
        successor = grid.where(role="a").call(die_once)
        assert successor != first and successor.attributes == {"role": "a"}
        assert oldest.nodes == [second]


def test_queued_jobs_start_by_priority_and_then_arrival(tmp_path):
    def note(text):
        with (tmp_path / "order").open("a") as file:
            file.write(text)

    with Grid(nodes=1, jobs_per_node=1) as grid:
        futures = [grid.call_async(holding(tmp_path))]
        wait_for_file(tmp_path / "held")
        for letters, priority in ("ab", 0), ("cd", 5), ("ef", 0):
            futures.append(grid.apply_async(note, letters, priority=priority))
        (tmp_path / "go").touch()
        for future in futures:
            future.result()
    assert (tmp_path / "order").read_text() == "cdabef"


def test_idle_nodes_of_the_group_steal_queued_jobs_if_allowed(tmp_path):
    with Grid(nodes=3, jobs_per_node=1) as grid:
        busy, outsider, idle = grid.nodes
        held = grid.only(busy).call_async(holding(tmp_path))
        wait_for_file(tmp_path / "held")
        pinned = grid.execute_async(Scripted([(where, busy)], reduce=values))
        everywhere = grid.broadcast_async(where, steal=True)
        stolen = grid.others(outsider).execute(Scripted([(where, busy)] * 5), steal=True)
        assert values(stolen) == [result.node for result in stolen] == [idle] * 5
        (tmp_path / "go").touch()
        assert (held.result(), pinned.result(), everywhere.result()) == (busy, [busy], grid.nodes)
