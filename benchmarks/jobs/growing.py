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


*paths, work = sys.argv[1:]
with sf.Pipeline() as pipeline:
    {"statements": statements, "files": files, "columns": columns}[work](pipeline, *paths)
