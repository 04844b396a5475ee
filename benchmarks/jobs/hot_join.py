"""Joins two tables that do not fit in the budget, with no strategy named."""

import sys
from typing import NamedTuple

import stratoflow as sf


class Row(NamedTuple):
    key: int
    text: str


events_file, users_file, output = sys.argv[1:]
with sf.Pipeline(memory="300MB") as p:
    pairs = p.read_csv(events_file, Row).join_on(p.read_csv(users_file, Row), "key")
    pairs.map(lambda x: (x[0].text[0], x[1].text[0], x[0].text < x[1].text)).frequencies().map(
        lambda x: (x[0][0], x[0][1], int(x[0][2]), x[1])
    ).write_csv(output)
