import sys
from pathlib import Path

import duckdb

path, output = sys.argv[1:]
[(total,)] = duckdb.sql(f"SELECT sum(quantity * price) FROM '{path}' WHERE status = 'paid'").fetchall()
Path(output).write_text(f"{total}\n")
