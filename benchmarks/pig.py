"""Pig scripts, with their fields typed and untyped, against the same work in hand-written SQL."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks import data, tpch
from benchmarks.harness import JOBS, Benchmark, Command

Inputs = dict[str, Callable[[Path], Path]]

_SCRIPTS = JOBS / "pig"
_TYPE = re.compile(r"(?<=\w):(?:chararray|int|long|double)\b")
_CLICKS: Inputs = {"clicks": data.clicks}


def _tables(*names: str) -> Inputs:
    return {name: tpch.table(name) for name in names}


def _named(inputs: Inputs, paths: Sequence[Path]) -> list[str]:
    return [f"{name}={path}" for name, path in zip(inputs, paths, strict=True)]


def _pig(name: str, inputs: Inputs, *flags: str, typed: bool = True) -> Command:
    def command(paths: Sequence[Path], output: Path) -> list[str]:
        script = (_SCRIPTS / f"{name}.pig").read_text()
        parameters = [
            word for given in [*_named(inputs, paths), f"output={output}"] for word in ("-p", given)
        ]
        script = script if typed else _TYPE.sub("", script)
        return [sys.executable, "-m", "stratoflow", "pig", *flags, *parameters, "-e", script]

    return command


def _sql(name: str, inputs: Inputs) -> Command:
    program = [sys.executable, str(_SCRIPTS / "query.py"), str(_SCRIPTS / f"{name}.sql")]
    return lambda paths, output: [*program, str(output), *_named(inputs, paths)]


def _benchmarks() -> Iterator[Benchmark]:
    q3 = _tables("lineitem", "orders", "customer")
    for title, name, inputs in [
        ("word count", "word_count", {"text": data.english}),
        ("join and aggregate", "join", _tables("lineitem", "orders")),
        ("top 3 per group", "top", _CLICKS),
        ("ORDER BY", "order", _CLICKS),
        ("TPC-H Q1", "q1", _tables("lineitem")),
        ("TPC-H Q3", "q3", q3),
    ]:
        for typed in True, False:
            yield Benchmark(
                f"Pig {title}, {'typed' if typed else 'untyped'}",
                list(inputs.values()),
                _pig(name, inputs, typed=typed),
                _sql(name, inputs),
                "DuckDB",
                most_ratio=1.5,
                ordered=name in ("order", "q1", "q3"),
            )
    lines: Inputs = {"text": data.fifty_lines}
    yield Benchmark(
        "Pig five lines",
        [data.fifty_lines],
        _pig("word_count", lines),
        _sql("word_count", lines),
        "DuckDB",
        5,
    )
    yield Benchmark(
        "Pig TPC-H Q3, optimizer off",
        list(q3.values()),
        _pig("q3", q3, "--no-optimize"),
        _pig("q3", q3),
        "as planned",
        ordered=True,
    )


BENCHMARKS = list(_benchmarks())
