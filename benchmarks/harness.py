"""Runs contenders as whole processes, compares their results, and measures time and memory."""

from __future__ import annotations

import hashlib
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

JOBS = Path(__file__).parent / "jobs"
_FLOAT = re.compile(rb"-?\d+\.\d+(?:[eE][-+]?\d+)?")

# Given the paths of the inputs and of the output, a command line.
Command = Callable[[Sequence[Path], Path], list[str]]


def python(job: str, *flags: str) -> Command:
    return lambda inputs, output: [sys.executable, str(JOBS / job), *map(str, inputs), str(output), *flags]


@dataclass(frozen=True)
class Benchmark:
    name: str
    inputs: Sequence[Callable[[Path], Path]]  # each makes a file in the data folder, unless it is there
    ours: Command
    peer: Command
    peer_name: str
    most_ratio: float | None = None  # the target for our time over the peer's
    most_megabytes: int | None = None  # the target for the peak of our whole process tree
    ordered: bool = False
    digits: int = 8  # to which floats must agree; among very many, some would round apart at 8


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    digest: str
    processor_seconds: float


def compare(benchmark: Benchmark, data: Path, runs: int) -> tuple[Measurement, Measurement]:
    """Ours and the peer's, in turns so that both meet the same noise; the median of each."""
    inputs = [make(data) for make in benchmark.inputs]
    rounds = [[_measure(c, inputs, benchmark) for c in (benchmark.ours, benchmark.peer)] for _ in range(runs)]
    if len({each.digest for pair in rounds for each in pair}) > 1:
        raise SystemExit(f"{benchmark.name}: our result differs from that of {benchmark.peer_name}")
    ours, peer = (
        Measurement(
            statistics.median(x.seconds for x in own),
            max(x.megabytes for x in own),
            own[0].digest,
            min(x.processor_seconds for x in own),
        )
        for own in zip(*rounds, strict=True)
    )
    return ours, peer


def _measure(command: Command, inputs: Sequence[Path], benchmark: Benchmark) -> Measurement:
    folder = Path(tempfile.mkdtemp(prefix="benchmark-"))
    output = folder / "result.tsv"
    peak, finished = [0], threading.Event()

    def watch(pid: int) -> None:
        while not finished.wait(0.05):
            peak[0] = max(peak[0], _resident_bytes(pid))

    try:
        began, used = time.perf_counter(), sum(os.times()[2:4])
        with subprocess.Popen(command(inputs, output), cwd=folder) as process:
            if benchmark.most_megabytes:
                threading.Thread(target=watch, args=(process.pid,), daemon=True).start()
        seconds = time.perf_counter() - began
        finished.set()
        if process.returncode:
            raise SystemExit(f"{benchmark.name}: {' '.join(command(inputs, output))} failed")
        return Measurement(
            seconds,
            peak[0] / 1e6,
            digest_of(output, benchmark.ordered, benchmark.digits),
            sum(os.times()[2:4]) - used,
        )
    finally:
        shutil.rmtree(folder)


def _resident_bytes(pid: int) -> int:
    """Of a process and all its descendants."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = [
            int(x) for file in Path(f"/proc/{pid}/task").glob("*/children") for x in file.read_text().split()
        ]
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident_bytes, children))


def _lines(output: Path, digits: int) -> Iterator[bytes]:
    rounded = partial(_rounded, digits)
    parts = sorted(output.glob("part-*")) if output.is_dir() else [output]
    for part in parts:
        with part.open("rb") as file:
            for line in file:
                yield (_FLOAT.sub(rounded, line) if b"." in line else line).rstrip(b"\r\n")


def _rounded(digits: int, number: re.Match[bytes]) -> bytes:
    """Sums differ in their last digits with the order of adding. Scaling keeps prices off rounding's edge."""
    return b"%.*g" % (digits, float(number[0]) * math.pi)


def digest_of(output: Path, ordered: bool, digits: int = Benchmark.digits) -> str:
    total = count = 0
    for count, line in enumerate(_lines(output, digits), start=1):
        total += int.from_bytes(hashlib.blake2b(b"%d %s" % (count * ordered, line), digest_size=16).digest())
    if not count:
        raise SystemExit(f"{output} is empty")
    return f"{count} {total}"
