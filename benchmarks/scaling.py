"""One job at two sizes, ten times apart. A plain loop checks both results."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.harness import Benchmark, python

_MOST_FOR_TEN_TIMES = 12


@data.dataset("wide-tenth.tsv")
def tenth_of_wide_rows(random: np.random.Generator) -> Iterator[str]:
    return data.kilobyte_rows(random, 200_000)


@data.dataset("pairs.tsv")
def pairs(random: np.random.Generator) -> Iterator[str]:
    return data.rows("{}\t{}\n", *random.integers(0, 5000, (2, 20_000)))


def _script(statements: int) -> Callable[[Path], Path]:
    @data.dataset(f"statements-{statements}.pig")
    def script(_: np.random.Generator) -> Iterator[str]:
        yield "r0 = LOAD '$input' AS (k:int, v:long);\n"
        for n in range(1, statements - 1):
            before = f"r{n - 1}"
            if n % 25 == 12:
                yield f"r{n} = FOREACH (GROUP {before} BY k) GENERATE group AS k, SUM({before}.v) AS v;\n"
            elif n % 2:
                yield f"r{n} = FOREACH {before} GENERATE k, (v * 3 + {n}) % 1000003 AS v;\n"
            else:
                yield f"r{n} = FILTER {before} BY v % 997 != {n};\n"
        yield f"STORE r{statements - 2} INTO '$output';\n"

    return script


def _files(count: int) -> Callable[[Path], Path]:
    def make(folder: Path) -> Path:
        path = folder / f"files-{count}"
        if not path.exists():
            unfinished = path.with_suffix(".unfinished")
            unfinished.mkdir(exist_ok=True)
            rows = data.rows("{},{}\n", *np.random.default_rng(count).integers(0, 1000, (2, 20 * count)))
            for number in range(count):
                (unfinished / f"{number:05}.csv").write_text("".join(["shop,units\n", *islice(rows, 20)]))
            unfinished.rename(path)
        return path

    return make


def _table(columns: int, header: bool = True) -> Callable[[Path], Path]:
    @data.dataset(f"columns-{columns}.csv" if header else f"numbers-{columns}.csv")
    def table(random: np.random.Generator) -> Iterator[str]:
        if header:
            yield ",".join(f"c{number}" for number in range(columns)) + "\n"
        for _ in range(20_000):
            yield ",".join(map(str, random.integers(0, 10_000, columns).tolist())) + "\n"

    return table


def _benchmarks() -> Iterator[Benchmark]:
    for title, job, work, large, small in [
        *(
            (f"2 GB {work}", "past_memory", work, [data.wide_rows], [tenth_of_wide_rows])
            for work in ("sort", "join", "group")
        ),
        ("500 Pig statements", "growing", "statements", [_script(500), pairs], [_script(50), pairs]),
        ("10,000 files", "growing", "files", [_files(10_000)], [_files(1000)]),
        ("1,000 columns", "growing", "columns", [_table(1000)], [_table(100)]),
        ("1,000 sums in Pig", "growing", "sums", [_table(1000, header=False)], [_table(100, header=False)]),
    ]:
        ours = python(f"{job}.py", work)
        yield Benchmark(
            f"scaling, {title}",
            large,
            ours,
            ours,
            "a tenth",
            _MOST_FOR_TEN_TIMES,
            ordered=work in ("sort", "columns"),
            peer_inputs=small,
            reference=python(f"{job}_loop.py", work),
        )


BENCHMARKS = list(_benchmarks())
