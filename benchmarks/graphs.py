"""Seeded graphs, as edge lists in SNAP's format."""

from collections.abc import Iterator

import numpy as np

from benchmarks.data import dataset

_EDGES, _VERTICES, _TAIL = 5_000_000, 500_000, 50


def _lines(edges: np.ndarray) -> Iterator[str]:
    yield "# Directed graph\n# FromNodeId\tToNodeId\n"
    for piece in np.array_split(edges, 50):
        yield "".join(f"{source}\t{target}\n" for source, target in piece.tolist())


def _web(random: np.random.Generator, count: int) -> np.ndarray:
    """Degrees follow a power law, ids say nothing of them, and some edges are repeated or are loops."""
    ranks = (_VERTICES * random.random((count, 2)) ** [2, 3]).astype(np.int64)
    return np.column_stack([random.permutation(_VERTICES)[column] for column in ranks.T])


@dataset("web.tsv")
def web(random: np.random.Generator) -> Iterator[str]:
    return _lines(_web(random, _EDGES))


@dataset("web_with_tail.tsv")
def web_with_tail(random: np.random.Generator) -> Iterator[str]:
    """A path hangs from it, which a label takes a round a vertex to travel down."""
    edges = _web(random, _EDGES - _TAIL)
    path = np.array([edges[0, 0], *range(_VERTICES, _VERTICES + _TAIL)])
    return _lines(np.concatenate([edges, np.column_stack([path[:-1], path[1:]])]))
