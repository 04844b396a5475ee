"""Cuts each user's clicks into sessions, wherever half an hour passes without one."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import stratoflow as sf

PAUSE = timedelta(minutes=30)


class Click(NamedTuple):
    user: str
    time: datetime


class Session(NamedTuple):
    user: str
    start: datetime
    end: datetime
    clicks: int


def sessions(user: str, clicks: list[Click]) -> Iterator[Session]:
    start = end = clicks[0].time
    count = 0
    for click in clicks:
        if click.time - end > PAUSE:
            yield Session(user, start, end, count)
            start, count = click.time, 0
        end, count = click.time, count + 1
    yield Session(user, start, end, count)


def plan(clicks: str, output: str) -> sf.Pipeline:
    """CLICKS is CSV with the columns user and time, in any order. OUTPUT gets a CSV row for each session."""
    p = sf.Pipeline()
    by_user = p.read_csv(clicks, Click).key_by(lambda click: click.user)
    by_user.group_by_key(sort_by=lambda click: click.time).flat_map(sessions).write_csv(output)
    return p
