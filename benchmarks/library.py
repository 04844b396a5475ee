"""The collection library over typed rows, and lambdas over dicts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.harness import Benchmark, python


@data.dataset("orders.jsonl")
def json_orders(random: np.random.Generator) -> Iterator[str]:
    count = 4_000_000
    return data.rows(
        '{{"id": {}, "customer": {}, "quantity": {}, "price": {:.2f}, "status": "{}"}}\n',
        range(count),
        random.integers(0, 200_000, count),
        random.integers(1, 20, count),
        random.uniform(1, 500, count),
        random.choice(["open", "paid", "shipped", "returned"], count),
    )


def _as_parquet(folder: Path, copies: int) -> Path:
    from pyarrow import concat_tables, csv, parquet

    path = folder / f"orders-{copies}.parquet"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")
        parquet.write_table(concat_tables([csv.read_csv(data.orders(folder))] * copies), unfinished)
        unfinished.rename(path)
    return path


BENCHMARKS = [
    *(
        Benchmark(
            f"4M typed rows, {work}",
            [data.orders],
            python("orders.py", work),
            python("orders_duckdb.py", work),
            "DuckDB",
            most_ratio=1.5,
            ordered=work == "sort",
        )
        for work in ("aggregate_by", "top_by_key", "distinct", "sort")
    ),
    Benchmark(
        "filter and sum, 4M JSON lines",
        [json_orders],
        python("paid.py"),
        python("paid_loop.py"),
        "Python loop",
        most_ratio=1 / 2,
    ),
    *(
        Benchmark(
            f"filter and sum, {4 * copies}M Parquet rows",
            [lambda folder, copies=copies: _as_parquet(folder, copies)],
            python("paid.py"),
            python("paid_duckdb.py"),
            "DuckDB",
            most_ratio=1.5,
        )
        for copies in (1, 10)
    ),
]
