"""Python pipelines: both lanes, start-up, and data larger than memory."""

from benchmarks import data
from benchmarks.harness import Benchmark, python

_WORDS = python("word_count.py"), python("word_count_duckdb.py"), "DuckDB"

BENCHMARKS = [
    Benchmark("word count, English", [data.english], *_WORDS, most_ratio=1.5),
    Benchmark("word count, Russian", [data.russian], *_WORDS, most_ratio=1.5),
    Benchmark("word count, 50 lines", [data.fifty_lines], *_WORDS, most_ratio=3),
    Benchmark(
        "typed join and sum",
        [data.orders, data.customers],
        python("revenue.py"),
        python("revenue_duckdb.py"),
        "DuckDB",
        most_ratio=1.5,
    ),
    *(
        Benchmark(
            f"sessions, {values} values",
            [data.clicks],
            python("sessions.py", values),
            python("sessions_loop.py", values),
            "Python loop",
            most_ratio=1 / 1.8,
        )
        for values in ("int", "tuple")
    ),
    *(
        Benchmark(
            f"2 GB in 500 MB, {work}",
            [data.wide_rows],
            python("past_memory.py", work),
            python("past_memory_loop.py", work),
            "Python loop",
            most_megabytes=1000,
            ordered=work == "sort",
        )
        for work in ("sort", "join", "group")
    ),
]
