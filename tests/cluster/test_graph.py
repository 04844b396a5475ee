"""Job graphs written by hand."""

from collections import Counter

import pytest

import stratoflow as sf
from stratoflow.graph import JobGraph

LINES = [f"w{x % 5} w{x % 3}" for x in range(60)]


def split(lines):
    return (word for line in lines for word in line.split())


def count(words):
    return (f"{word} {total}" for word, total in Counter(words).items())


@pytest.mark.parametrize("where", ["here", "cluster"])
def test_a_graph_runs_as_written(where, request, tmp_path):
    options = {"cluster": request.getfixturevalue("cluster").address} if where == "cluster" else {}
    graph = JobGraph(recovery=tmp_path / "recovery", **options)
    lines = graph.input("lines", lambda p: p.create(LINES), parallelism=2)
    extra = graph.input("extra", lambda p: p.create(["w0", "new"]))
    words, counts = graph.task("split", split, parallelism=2), graph.task("count", count, parallelism=3)
    output = graph.output("output", lambda rows: rows.write_text(tmp_path / "out"))
    graph.connect(lines, words)
    graph.connect(words, counts, "all_to_all", key=str, channel="file")
    graph.connect(extra, counts, "all_to_all", key=str)
    graph.connect(counts, output, channel="memory")
    assert graph.run().stages[-1].tasks == 3
    expected = count([*split(LINES), "w0", "new"])
    assert sorted(sf.Pipeline().read_text(tmp_path / "out").collect()) == sorted(expected)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("ia ab ba bo jp", "not connected"),
        ("ia ja ab ba bo bp", "cycle"),
        ("ia ja ao ap ib", "b is not on a path"),
        ("ai", "no pointwise edge can lead from a to i"),
    ],
)
def test_a_malformed_graph(edges, message):
    graph = JobGraph()
    vertices = {name: graph.input(name, lambda p: p.create([1])) for name in "ij"}
    vertices |= {name: graph.task(name, iter) for name in "ab"} | {
        name: graph.output(name, print) for name in "op"
    }
    with pytest.raises(sf.PlanError, match=message):
        for sender, receiver in edges.split():
            graph.connect(vertices[sender], vertices[receiver])
        graph.run()
