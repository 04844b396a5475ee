"""The plans of iterations' steps on a cluster of eight, from invented statistics."""

from operator import add

import pytest

import stratoflow as sf
from stratoflow.optimizer.chart import Chart
from stratoflow.optimizer.lanes import Knowledge
from stratoflow.optimizer.planner import plan_job
from stratoflow.optimizer.settings import Settings
from stratoflow.plan.endpoints import UNKNOWN_SIZE, Statistics

CLUSTER = Settings(cores=1, slots=1, memory=64 << 30, nodes=8)
KEPT = "kept for all rounds"


def planned(result, sizes):
    statistics = {source._node.reader: size for source, size in sizes.items()}
    return Chart([result._node]).planned(plan_job([result._node], CLUSTER, Knowledge(statistics=statistics)))


def step_of(plan):
    [step] = (node["iteration"]["step"] for node in plan["nodes"] if node["iteration"])
    return step


def of_kind(plan, kind):
    return [node for node in plan["nodes"] if node["kind"] == kind]


def inputs(plan, node):
    """How each input is shipped, and the node that gives it."""
    nodes = {each["id"]: each for each in plan["nodes"]}
    return [(edge["ship"], nodes[edge["id"]]) for edge in node["predecessors"]]


def shuffles(plan):
    return [stage["output"] for stage in plan["stages"] if "partition" in stage["output"]]


@pytest.fixture
def kmeans():
    """On a line. A point is `(id, place)`, and so is a centre."""
    p = sf.Pipeline()
    points, centres = p.create([(0, 0.0)]), p.create([(1, 1.0)])

    def step(centres):
        distances = points.cross(centres).starmap(lambda a, b: (a[0], (abs(a[1] - b[1]), b[0], a[1])))
        members = distances.reduce_by_key(min).values().starmap(lambda _, centre, place: (centre, (place, 1)))
        sums = members.reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1]))
        return sums.map_values(lambda total: total[0] / total[1])

    return centres, step, {points: Statistics(1e9, 100e9), centres: Statistics(1e3, 32e3)}


def test_kmeans_partitions_the_points_once_and_broadcasts_the_centres(kmeans):
    centres, step, sizes = kmeans
    plan = step_of(planned(centres.iterate(step, 20), sizes))
    [cross] = of_kind(plan, "cross")
    (ship, points), (other_ship, held) = inputs(plan, cross)
    assert (ship, cross["predecessors"][0]["keys"]) == ("hash", ["0"])
    assert points["description"].endswith(KEPT)
    assert (other_ship, held["description"]) == ("broadcast", "the partial solution")
    # The nearest centre of a point is found where the point lies, so a round shuffles only the sums.
    assert [KEPT in each for each in shuffles(plan)] == [True, False]


def test_kmeans_unrolled_reads_the_points_once_and_stores_them_for_each_step(kmeans):
    centres, step, sizes = kmeans
    plan = planned(step(step(step(centres))), sizes)
    assert len(of_kind(plan, "source")) == 2
    edges = [cross["predecessors"][0] for cross in of_kind(plan, "cross")]
    assert len(edges) == 3
    assert len({edge["id"] for edge in edges}) == 1
    assert all(edge["buffered"] for edge in edges)


def test_connected_components_ships_nothing_but_the_combined_candidates():
    p = sf.Pipeline()
    vertices, edges = p.create([(0, 0)]), p.create([(0, 1)])

    def step(solution, workset):
        offers = workset.join(edges).values().starmap(lambda label, to: (to, label)).reduce_by_key(min)
        delta = offers.join(solution).filter(lambda row: row[1][0] < row[1][1]).map_values(lambda x: x[0])
        return delta, delta

    sizes = dict.fromkeys([vertices, edges], UNKNOWN_SIZE)
    plan = step_of(planned(vertices.iterate_delta(vertices, step, 100), sizes))
    neighbours, update = of_kind(plan, "join")
    (workset_ship, workset), (edges_ship, kept) = inputs(plan, neighbours)
    (offers_ship, _), (solution_ship, solution) = inputs(plan, update)
    assert (workset["description"], solution["description"]) == ("the workset", "the solution set")
    for state in workset, solution:
        assert (state["global_properties"]["partitioning"], state["global_properties"]["keys"]) == (
            "hash",
            ["0"],
        )
    assert (workset_ship, offers_ship, solution_ship) == ("forward", "forward", "forward")
    assert edges_ship == "hash"
    assert kept["description"].endswith(KEPT)
    [minimum] = of_kind(plan, "aggregate")
    assert [(ship, node["kind"]) for ship, node in inputs(plan, minimum)] == [("hash", "combiner")]
    assert len(shuffles(plan)) == 2


@pytest.mark.parametrize(("rounds", "ship"), [(1, "forward"), (50, "hash")])
def test_partitioning_an_invariant_pays_only_over_many_rounds(rounds, ship):
    p = sf.Pipeline()
    ranks, links = p.create([(0, 1.0)]), p.create([(0, 1)])

    def step(ranks):
        return ranks.join(links).values().starmap(lambda rank, to: (to, rank)).reduce_by_key(add)

    sizes = {ranks: Statistics(5e7, 8e8), links: Statistics(1e10, 16e10)}
    [join] = of_kind(step_of(planned(ranks.iterate(step, rounds), sizes)), "join")
    assert join["predecessors"][1]["ship"] == ship
    assert (join["predecessors"][0]["ship"] == "broadcast") == (rounds == 1)
