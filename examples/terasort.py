"""Sorts records of 100 bytes by their first 10, into files that are in order when laid end to end.

With no arguments it makes a megabyte of records, sorts it, and shows the keys that each file spans.
"""

import tempfile
from pathlib import Path

from stratoflow import pact


def plan(parallelism: str, records: str, output: str) -> pact.Plan:
    """RECORDS is a file or folder. OUTPUT gets PARALLELISM files, named from 1."""
    source = pact.Source(pact.FixedLengthInput(records, widths=[10, 90]), name="Records")
    as_bytes = pact.TextOutput(output, lambda record: record[0] + record[1], delimiter="")
    return pact.Plan(pact.Sink(as_bytes, source, order=0), name="TeraSort", parallelism=int(parallelism))


def generate(count: str, output: str) -> pact.Plan:
    """Run it as terasort.py:generate. OUTPUT gets COUNT records with random keys."""
    make = lambda number, random: (random.randbytes(10) + b"%090d" % number,)
    source = pact.Source(pact.GeneratorInput(make, int(count)), name="Random records")
    return pact.Plan(pact.Sink(pact.TextOutput(output, lambda record: record[0], delimiter=""), source))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        generate("10000", f"{folder}/records").run()
        plan("4", f"{folder}/records", f"{folder}/sorted").run()
        for number in range(1, 5):
            data = Path(folder, "sorted", str(number)).read_bytes()
            print(f"{number}: {len(data) // 100} records, from {data[:10].hex()} to {data[-100:-90].hex()}")
