import json
import sys
from pathlib import Path

path, output = sys.argv[1:]
with open(path, encoding="utf-8") as lines:
    orders = map(json.loads, lines)
    total = sum(order["quantity"] * order["price"] for order in orders if order["status"] == "paid")
Path(output).write_text(f"{total}\n")
