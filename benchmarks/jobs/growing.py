import sys
from pathlib import Path
from typing import NamedTuple

import stratoflow as sf


class Sale(NamedTuple):
    shop: int
    units: int


def statements(p, script, pairs, output):
    from stratoflow import pig

    pig.run(Path(script), {"input": pairs, "output": output}, pipeline=p)


def files(p, folder, output):
    p.read_csv(folder, Sale).reduce_by_key(lambda a, b: a + b).write_csv(output)


def columns(p, table, output):
    rows = p.read_csv(table).filter(lambda row: int(row["c7"]) < 5000)
    rows.map(lambda row: {**row, "c0": row["c1"] + row["c2"]}).write_csv(output)


def sums(p, table, output):
    from stratoflow import pig

    with open(table) as lines:
        names = [f"c{number}" for number in range(next(lines).count(",") + 1)]
    script = f"""
        numbers = LOAD '$input' USING PigStorage(',') AS ({", ".join(f"{name}:int" for name in names)});
        groups = GROUP numbers BY c0 % 100;
        totals = FOREACH groups GENERATE group, {", ".join(f"SUM(numbers.{name})" for name in names[1:])};
        STORE totals INTO '$output';
    """
    pig.run(script, {"input": table, "output": output}, pipeline=p)


*paths, work = sys.argv[1:]
with sf.Pipeline() as pipeline:
    {"statements": statements, "files": files, "columns": columns, "sums": sums}[work](pipeline, *paths)
