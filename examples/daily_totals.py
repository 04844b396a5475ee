"""A daily job that is safe to run again: it reads one day's folder, and replaces only that day's results."""

from datetime import date
from typing import NamedTuple

import stratoflow as sf
from stratoflow import aggregators as agg


class Event(NamedTuple):
    day: date  # from the folder's name
    shop: str
    amount: int


def plan(events: str, totals: str, day: str) -> sf.Pipeline:
    """EVENTS is Parquet in folders such as day=2024-03-01. TOTALS gets such a folder for DAY."""
    p = sf.Pipeline()
    wanted = date.fromisoformat(day)
    of_the_day = p.read_parquet(events, Event).filter(lambda event: event.day == wanted)
    shops = of_the_day.aggregate_by("shop", events=agg.count(), amount=agg.sum("amount"))
    rows = shops.map(lambda row: {"day": wanted, "shop": row.key, "events": row.events, "amount": row.amount})
    rows.write_parquet(totals, partition_by="day", mode="replace_partitions")
    return p
