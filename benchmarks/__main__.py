"""Times stratoflow against a peer, start to exit, and prints the ratios."""

import argparse
import compileall
import tempfile
from pathlib import Path

import stratoflow
from benchmarks import engine, iterations, library, optimizer, pact, pig
from benchmarks.harness import Benchmark, compare

BENCHMARKS = [
    *engine.BENCHMARKS,
    *iterations.BENCHMARKS,
    *library.BENCHMARKS,
    *optimizer.BENCHMARKS,
    *pact.BENCHMARKS,
    *pig.BENCHMARKS,
]


def _verdict(benchmark: Benchmark, ratio: float, megabytes: float) -> str:
    notes = []
    if (most := benchmark.most_ratio) is not None:
        target = f"{most:g}x" if most >= 1 else f"{1 / most:.2g}x faster"
        notes.append(f"target {target}: {'met' if ratio <= most else 'MISSED'}")
    if (most := benchmark.most_megabytes) is not None:
        notes.append(f"peak {megabytes:.0f} MB, target {most} MB: {'met' if megabytes <= most else 'MISSED'}")
    return "; ".join(notes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="run those whose names contain one of these")
    parser.add_argument("--runs", type=int, default=3, help="of each contender; the median counts")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "stratoflow-benchmark-data"))
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    # As pip does on installing; a checkout may not have been imported yet.
    compileall.compile_dir(Path(stratoflow.__file__).parent, quiet=2)
    for benchmark in BENCHMARKS:
        if options.only and not any(word in benchmark.name for word in options.only):
            continue
        ours, peer = compare(benchmark, options.data.resolve(), options.runs)
        ratio = ours.seconds / peer.seconds
        relation = f"{ratio:.2f}x" if ratio >= 1 else f"{1 / ratio:.2f}x faster"
        print(
            f"{benchmark.name:34} {ours.seconds:6.2f} s  {benchmark.peer_name:>14} {peer.seconds:6.2f} s  "
            f"{relation:14} CPU {ours.processor_seconds:5.2f} s / {peer.processor_seconds:5.2f} s  "
            f"{_verdict(benchmark, ratio, ours.megabytes)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
