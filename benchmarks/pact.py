"""PACT programs, run from the command line as they stand in examples/."""

import sys
from pathlib import Path

from benchmarks import tpch
from benchmarks.harness import Benchmark, python

_Q3 = Path(__file__).parent.parent / "examples" / "tpch_q3.py"

BENCHMARKS = [
    Benchmark(
        "TPC-H Q3, PACT program",
        [tpch.table("orders"), tpch.table("lineitem")],
        lambda inputs, output: [sys.executable, "-m", "stratoflow", "run", *map(str, [_Q3, *inputs, output])],
        python("tpch_q3_duckdb.py"),
        "DuckDB",
        most_ratio=2,
    )
]
