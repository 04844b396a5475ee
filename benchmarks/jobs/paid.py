import sys
from pathlib import Path

import stratoflow as sf

path, output = sys.argv[1:]
p = sf.Pipeline()
orders = p.read_parquet(path) if path.endswith(".parquet") else p.read_json(path)
paid = orders.filter(lambda order: order["status"] == "paid")
total = paid.map(lambda order: order["quantity"] * order["price"]).sum()
Path(output).write_text(f"{total.get()}\n")
