"""Iterations: the graph examples against networkx, and delta against bulk."""

import sys
from pathlib import Path

from benchmarks import graphs
from benchmarks.harness import Benchmark, Command, python

_EXAMPLES = Path(__file__).parents[1] / "examples"


def _example(name: str, *arguments: str) -> Command:
    run = [sys.executable, "-m", "stratoflow", "run", str(_EXAMPLES / name)]
    return lambda inputs, output: [*run, *map(str, inputs), str(output), *arguments]


BENCHMARKS = [
    Benchmark(
        "components, 5M edges",
        [graphs.web],
        _example("connected_components.py"),
        python("components_networkx.py"),
        "networkx",
        most_ratio=1 / 3,
    ),
    Benchmark(
        "PageRank, 20 rounds of 5M edges",
        [graphs.web],
        _example("pagerank.py", "bulk", "20", "0"),
        python("pagerank_networkx.py"),
        "networkx",
        most_ratio=1 / 3,
        digits=4,
    ),
    Benchmark(
        "components by deltas, long tail",
        [graphs.web_with_tail],
        _example("connected_components.py", "delta"),
        _example("connected_components.py", "bulk"),
        "bulk form",
        most_ratio=1 / 2,
    ),
]
