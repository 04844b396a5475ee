"""Programs that are quick only if the optimizer does its job."""

from collections.abc import Iterator

import numpy as np

from benchmarks import data, tpch
from benchmarks.harness import Benchmark, python

_USERS, _EVENTS, _AT_ONCE = 4_000_000, 3_000_000, 100_000


def _rows(random: np.random.Generator, keys: np.ndarray) -> Iterator[str]:
    yield "key,text\n"
    for part in np.split(keys, len(keys) // _AT_ONCE):
        texts = random.integers(ord("a"), ord("z") + 1, (len(part), 60), np.uint8).view("S60").ravel()
        yield "".join(f"{key},{text.decode()}\n" for key, text in zip(part.tolist(), texts, strict=True))


@data.dataset("hot-events.csv")
def hot_events(random: np.random.Generator) -> Iterator[str]:
    """One key has half the rows. It is the smaller table, and so the one that a join would hold."""
    return _rows(random, random.integers(1, _USERS, _EVENTS) * random.integers(0, 2, _EVENTS))


@data.dataset("hot-users.csv")
def users(random: np.random.Generator) -> Iterator[str]:
    return _rows(random, random.permutation(_USERS))


BENCHMARKS = [
    Benchmark(
        "TPC-H Q7 in a bad order",
        [tpch.table(name, "csv") for name in ("lineitem", "orders", "customer", "supplier", "nation")],
        python("tpch_q7.py", "careless"),
        python("tpch_q7.py", "best"),
        "the best order",
        most_ratio=1.2,
    ),
    Benchmark(
        "hot key, 500 MB in 300 MB",
        [hot_events, users],
        python("hot_join.py"),
        python("hot_join_duckdb.py"),
        "DuckDB",
        most_megabytes=450,
    ),
]
