"""What a user might pick instead: a plain loop, or another engine.

The engines' pins clash with ours and with each other's, so each is installed on first use into an environment
of its own, in the data folder. PySpark needs Java 17 or later. All stay on loopback.

    python -m benchmarks peers
"""

import subprocess
import sys
import venv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.harness import JOBS, Benchmark, Command, python

_PROGRAMS = JOBS / "peers"


def _interpreter(peer: str, folder: Path) -> Path:
    environment, requirements = folder / f"environment-{peer}", _PROGRAMS / f"{peer}.txt"
    interpreter, installed = environment / "bin" / "python", environment / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {peer} into {environment} ...", file=sys.stderr)
        venv.create(environment, clear=True, symlinks=True, with_pip=True)
        subprocess.run([interpreter, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    return interpreter


def _peer(peer: str, work: str) -> Command:
    def command(inputs: Sequence[Path], output: Path) -> list[str]:
        [source] = inputs
        program = [_interpreter(peer, source.parent), _PROGRAMS / f"on_{peer}.py", source, output, work]
        return ["env", f"PYTHONPATH={JOBS}:{JOBS.parents[1]}", *map(str, program)]

    return command


@data.dataset("seeds.txt")
def seeds(random: np.random.Generator) -> Iterator[str]:
    return data.rows("{}\n", random.integers(1, 10**12, 500_000))


def _benchmarks() -> Iterator[Benchmark]:
    for title, work, source, faster in [
        ("word count", "word_count", data.english, 2),
        ("sessions", "sessions", data.clicks, 2),
        ("CPU-bound map", "collatz", seeds, 1.7),
    ]:
        contenders = python("unlifted.py", work), python("unlifted_loop.py", work)
        yield Benchmark(f"nothing lifted, {title}", [source], *contenders, "Python loop", 1 / faster)
    for title, work, source, ours in [
        ("word count", "word_count", data.english, python("word_count.py")),
        ("sessions", "sessions", data.clicks, python("sessions.py", "int")),
    ]:
        others = {
            "Beam": _peer("beam", work),
            "Dask bag": _peer("dask", work),
            "Ray Data": _peer("ray", work),
        }
        spark, polars = _peer("spark", work), _peer("polars", work)
        yield Benchmark(
            f"peers, {title}", [source], ours, spark, "PySpark RDD", 1 / 5, other_peers=others, slow=True
        )
        yield Benchmark(f"peers, {title} in Polars", [source], ours, polars, "Polars", slow=True)


BENCHMARKS = list(_benchmarks())
