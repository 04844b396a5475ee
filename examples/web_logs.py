"""Sums up a web server's access log by page, and sets aside the lines that it cannot parse."""

import re
from typing import NamedTuple

import stratoflow as sf
from stratoflow import aggregators as agg

COMMON_LOG = re.compile(r'(\S+) \S+ \S+ \[[^\]]+\] "[A-Z]+ ([^ ?]+)\S* [^"]*" (\d{3}) (\d+|-)')


class Hit(NamedTuple):
    client: str
    page: str
    status: int
    size: int


def parse(line: str) -> Hit:
    if not (found := COMMON_LOG.match(line)):
        raise ValueError("not in the Common Log Format")
    client, page, status, size = found.groups()
    return Hit(client, page, int(status), 0 if size == "-" else int(size))


def plan(logs: str, report: str, bad_lines: str) -> sf.Pipeline:
    """LOGS is a file, folder or glob. REPORT gets a CSV row for each page, and BAD_LINES the rest, as JSON.

    The run fails if more than one line in twenty is bad.
    """
    p = sf.Pipeline()
    rejects = p.rejects(max_share=0.05)
    pages = (
        p.read_text(logs, rejects=rejects)
        .map(parse, rejects=rejects)
        .aggregate_by(
            "page",
            hits=agg.count(),
            errors=agg.count(where=lambda hit: hit.status >= 400),
            bytes=agg.sum("size"),
        )
    )
    pages.sort(["hits", "key"], reverse=[True, False]).write_csv(report)
    rejects.write_json(bad_lines)
    return p
