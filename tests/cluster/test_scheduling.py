"""Resources, channels, and a cluster that grows and shrinks."""

import os
import signal
import time
from collections import Counter

import pytest

import stratoflow as sf
from stratoflow import pact
from stratoflow.counters import increment
from tests.cluster.support import ON_SECOND, in_use, is_idle, node_id, note, notes, wait_for
from tests.support.processes import wait_until
from tests.support.values import opaque

PATIENCE = 300


def demand(cluster):
    """What the autoscaler is told that tasks are waiting for."""
    from ray.autoscaler.v2.sdk import get_cluster_status

    wanted = Counter()
    for request in get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand:
        for each in request.bundles_by_count:
            wanted.update({name: amount * each.count for name, amount in each.bundle.items()})
    return wanted


def test_waiting_work_is_demand_and_a_node_that_joins_gets_it(cluster, on_cluster, tmp_path):
    def held(x):
        note(tmp_path / "started")
        wait_for(tmp_path / "go")
        return x

    def on_special_node(x):
        return f"{x} {node_id()} {os.environ['CUDA_VISIBLE_DEVICES']}"

    p = on_cluster(partitions=8)
    rows = p.create(range(8)).map(held).shard(1).map(on_special_node)
    rows.with_resources(cores=2, gpus=1, memory="10MB", resources={"ssd": 1}).write_text(tmp_path / "out.txt")
    execution = p.run_async()
    wait_until(lambda: demand(cluster)["CPU"] >= 4, PATIENCE)
    assert "GPU" not in demand(cluster)  # that stage has not asked yet
    plain = cluster.add_node()
    try:
        wait_until(lambda: plain in {node for node, *_ in notes(tmp_path / "started")}, PATIENCE)
        (tmp_path / "go").touch()
        wait_until(lambda: demand(cluster) == {"CPU": 2, "GPU": 1, "memory": 1e7, "ssd": 1}, PATIENCE)
        special = cluster.add_node(num_cpus=2, num_gpus=1, resources={"ssd": 1})
        execution.result(PATIENCE)
        assert (tmp_path / "out.txt").read_text().splitlines() == [f"{x} {special} 0" for x in range(8)]
        check_tasks_per_node(on_cluster(partitions=12), tmp_path, len(cluster.nodes))
    finally:
        execution.cancel()
        for node in cluster.nodes[2:]:
            cluster.kill_node(node)


def check_tasks_per_node(p, tmp_path, nodes):
    def alone(x):
        (lock := tmp_path / node_id()).touch(exist_ok=False)
        time.sleep(0.2)
        lock.unlink()
        return node_id()

    assert len(set(p.create(range(12)).map(alone).with_resources(tasks_per_node=1).collect())) == nodes


def test_tasks_per_node_on_one_machine(tmp_path):
    def alone(x):
        (tmp_path / "lock").touch(exist_ok=False)
        time.sleep(0.05)
        (tmp_path / "lock").unlink()
        return x

    rows = (
        sf.Pipeline(workers=2).create(range(12)).map(alone).with_resources(parallelism=12, tasks_per_node=1)
    )
    assert rows.collect() == list(range(12))


def test_a_contract_asks_for_resources_and_a_channel(cluster, tmp_path):
    source = pact.Source(pact.GeneratorInput(lambda number, random: (number,), 4))
    placed = pact.Map(lambda record: [(node_id(),)], source, channel="network", **ON_SECOND)
    processes = pact.Map(lambda record: [(*record, os.getpid())], placed)
    rows = processes.to_collection(p := sf.Pipeline(cluster=cluster.address))
    assert [row[0] for row in rows.collect()] == [cluster.nodes[1]] * 4
    assert len(p.last_report.stages) > 1


def test_a_ceiling_on_nodes(on_cluster):
    def slow(x):
        time.sleep(0.1)
        return x % 3, node_id()

    pairs = on_cluster(max_nodes=1, partitions=6).create(range(6)).map(slow)
    nodes = pairs.group_by_key().flat_map(lambda key, values: [*values, node_id()]).collect()
    assert len(nodes) == 9 and len(set(nodes)) == 1


def test_an_idle_pipeline_holds_nothing(cluster, on_cluster):
    p = on_cluster()
    p.create([1]).collect()
    held_by_others = in_use("object_store_memory")  # pytest keeps the frames of tests that raised
    rows = p.create(range(30_000)).map(opaque(lambda x: (x % 5, "x" * 1000))).group_by_key().map_values(len)
    assert sorted(rows.collect()) == [(key, 6000) for key in range(5)]
    wait_until(lambda: in_use("object_store_memory") <= held_by_others, PATIENCE)
    wait_until(lambda: is_idle() and not demand(cluster), PATIENCE)


def test_a_forward_network_edge_is_pipelined(on_cluster, tmp_path):
    def produce(x):
        increment("test", "produced")
        if x == 49_999:
            wait_for(tmp_path / "consumed")  # for ever, unless the consumer starts first
        return x, os.getpid()

    def consume(pair):
        if pair[0] == 0:
            (tmp_path / "consumed").touch()
        if pair[0] == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return pair[0] if pair[1] != os.getpid() else "in the same process"

    p = on_cluster()
    p.create(range(50_000), partitions=1).map(produce).via("network").map(consume).write_text(
        tmp_path / "out.txt"
    )
    assert p.run_async().result(PATIENCE).counters["test", "produced"] == 50_000
    assert (tmp_path / "out.txt").read_text().split() == list(map(str, range(50_000)))


def test_the_producer_of_a_pipelined_edge_may_die_or_fail(on_cluster, tmp_path):
    def die_once(x):
        if x == 40_000 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    numbers = on_cluster().create(range(50_000), partitions=2)
    assert numbers.map(die_once).via("network").map(opaque(abs)).collect() == list(range(50_000))
    with pytest.raises(sf.FunctionError, match="record: 30000") as caught:
        numbers.map(opaque(lambda x: 1 / (x - 30_000))).via("network").map(opaque(abs)).collect()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("channel", "here", "there"),
    [("memory", [], []), ("network", [], [("network", False)]), ("file", [("file", True)], [("file", True)])],
)
def test_the_plan_shows_each_channel(on_cluster, channel, here, there):
    for p, expected in (sf.Pipeline(), here), (on_cluster(), there):
        rows = p.create(range(9)).map(opaque(abs)).via(channel).map(opaque(str))
        edges = [edge for node in p._runner.describe([rows._node])["nodes"] for edge in node["predecessors"]]
        assert [(x["channel"], x["buffered"]) for x in edges if x["channel"] != "memory"] == expected


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda rows: rows.via("memory").shard(3), "cannot pass its rows in memory"),
        (lambda rows: rows.via("pigeon"), "channel must be one of"),
        (lambda rows: rows.via("file"), "pass recovery="),
        (lambda rows: rows.with_resources(cores=0), "cores must be a whole number"),
        (lambda rows: rows.with_resources(gpus=1.5), "gpus must be"),
        (lambda rows: rows.with_resources(memory="lots"), "memory must be a size"),
        (lambda rows: rows.with_resources(resources={"GPU": 1}), "with gpus="),
        (lambda rows: rows.cache().with_resources(cores=1), "right after a step"),
    ],
)
def test_what_cannot_be_done_is_refused(on_cluster, build, message):
    with pytest.raises(sf.PlanError, match=message):
        build(on_cluster().create(range(9))).collect()
