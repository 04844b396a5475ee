"""The graph and k-means examples, against networkx and plain Python."""

import csv
import math
import random
import runpy
from itertools import combinations
from pathlib import Path

import networkx as nx
import pytest

import stratoflow as sf
from tests.support import processes

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(example):
    return runpy.run_path(str(EXAMPLES / f"{example}.py"))


def run(example, source, out, *arguments):
    """The output's lines, split at tabs."""
    load(example)["plan"](str(source), str(out), *arguments).run()
    parts = sorted(out.glob("part-*")) if out.is_dir() else [out]
    return [line.split("\t") for part in parts for line in part.read_text().splitlines()]


@pytest.fixture(params=[2**40, 2**64], ids=["large ids", "ids past 64 bits"])
def edges(request):
    """With repeats, loops, a hub, pages that have no links, a path and several components."""
    rng, far = random.Random(1), request.param
    found = [(rng.randrange(30), rng.randrange(40)) for _ in range(90)] + [(7, n) for n in range(20)]
    found += [(far + n + 1, far + n) for n in range(4)] + [(far, far + 2), (99, 99), (3, 3)]
    return found + found[:10] + [(b, a) for a, b in found[10:20]]


@pytest.fixture
def snap(edges, tmp_path):
    forms = ["{}\t{}\r\n", "{} {}\n", " {}   {} \n\n"]
    lines = [forms[n % 3].format(*edge) for n, edge in enumerate(edges)]
    text = "# Directed graph\r\n# From\tTo\n" + "".join(lines[:50]) + "#1 2\n" + "".join(lines[50:]).rstrip()
    (tmp_path / "edges.txt").write_bytes(text.encode())
    return tmp_path / "edges.txt"


@pytest.mark.parametrize(("form", "out"), [("delta", "out"), ("bulk", "out.csv")])
def test_connected_components(edges, snap, tmp_path, form, out):
    expected = [(v, min(each)) for each in nx.connected_components(nx.Graph(edges)) for v in each]
    found = run("connected_components", snap, tmp_path / out, form)
    assert sorted((int(vertex), int(label)) for vertex, label in found) == sorted(expected)


def test_pagerank_stops_where_networkx_does(edges, snap, tmp_path):
    found, expected = run("pagerank", snap, tmp_path / "out.tsv"), nx.pagerank(nx.DiGraph(edges))
    assert len(found) == len(expected)
    assert {int(page): float(rank) for page, rank in found} == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("edges", [2**40], indirect=True)
def test_pagerank_by_deltas(edges, snap, tmp_path):
    found = run("pagerank", snap, tmp_path / "out.tsv", "delta", "100", "1e-3")
    expected = nx.pagerank(nx.DiGraph(edges))
    assert {int(page): float(rank) for page, rank in found} == pytest.approx(expected, rel=0.01)


def test_triangles(edges, snap, tmp_path):
    graph = nx.Graph(edges)
    trios = combinations(sorted(graph), 3)
    expected = [trio for trio in trios if all(graph.has_edge(*edge) for edge in combinations(trio, 2))]
    assert len(expected) == sum(nx.triangles(graph).values()) // 3 > 20
    assert sorted(tuple(map(int, line)) for line in run("triangles", snap, tmp_path / "out")) == expected


@pytest.mark.parametrize("example", ["connected_components", "pagerank", "triangles"])
def test_a_graph_with_no_edges_and_a_line_that_is_no_edge(example, tmp_path):
    source = tmp_path / "edges.txt"
    source.write_text("# Nodes: 0 Edges: 0\n")
    assert run(example, source, tmp_path / "none.tsv") == []
    source.write_text("1 2\n2 three\n")
    with pytest.raises(sf.FunctionError, match="three"):
        run(example, source, tmp_path / "bad.tsv")


def test_from_the_command_line(tmp_path):
    (tmp_path / "edges.txt").write_text("5 4\n4 3\n9 8\n")
    program = EXAMPLES / "connected_components.py"
    done = processes.run(
        tmp_path, "from stratoflow.cli import main; main()", "run", program, "edges.txt", "o.tsv"
    )
    assert done.returncode == 0, done.stderr
    assert sorted((tmp_path / "o.tsv").read_text().splitlines()) == ["3\t3", "4\t3", "5\t3", "8\t8", "9\t8"]


def test_rounds_of_shortest_paths_reach_dijkstras_answer(tmp_path):
    rng = random.Random(2)
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((*rng.sample("abcdefgh", 2), rng.randint(1, 9)) for _ in range(16))
    (tmp_path / "0.txt").write_text("".join(f"{a} {b} {w}\n" for a, b, w in graph.edges(data="weight")))
    rounds = [run("shortest_paths", tmp_path / f"{n}.txt", tmp_path / f"{n + 1}.txt") for n in range(3)]
    assert max(len(via) for _, _, _, *via in rounds[0]) == 1
    lengths = nx.all_pairs_dijkstra_path_length(graph)
    expected = [(a, b, length) for a, own in lengths for b, length in own.items() if a != b]
    assert sorted((a, b, float(length)) for a, b, length, *_ in rounds[-1]) == sorted(expected)
    for a, b, length, *via in rounds[-1]:
        assert nx.path_weight(graph, [a, *via, b], "weight") == float(length)


def points_in(path):
    rows = csv.DictReader(Path(path).read_text().splitlines())
    return {int(row["id"]): (float(row["x"]), float(row["y"])) for row in rows}


@pytest.mark.parametrize("rounds", [1, 100])
def test_kmeans(tmp_path, rounds):
    example = load("kmeans")
    points, first = example["generate"](tmp_path, 300, 5)
    Path(first).write_text(Path(first).read_text() + "99,1000,1000\n")  # nearest to no point
    centres = points_in(first)
    for _ in range(rounds):
        members = {}
        for point in points_in(points).values():
            _, nearest = min((math.dist(point, centre), name) for name, centre in centres.items())
            members.setdefault(nearest, []).append(point)
        for name, own in members.items():
            centres[name] = tuple(sum(axis) / len(own) for axis in zip(*own, strict=True))
    report = example["plan"](points, first, str(tmp_path / "out.csv"), str(rounds)).run()
    assert points_in(tmp_path / "out.csv") == {name: pytest.approx(at) for name, at in centres.items()}
    assert len(report.iterations[0].rounds) < 30
