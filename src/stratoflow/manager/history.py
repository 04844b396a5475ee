"""The table of jobs. No listing reads more rows than it returns, however long the history is."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from heapq import merge
from itertools import islice
from pathlib import Path
from typing import Any

from stratoflow.client.errors import ManagerError, NotFoundError
from stratoflow.client.messages import JobRecord, State

VERSION = 1  # of this table, and of the files beside it
_NO_JOB = 2**63 - 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    submitted REAL NOT NULL,
    started REAL,
    ended REAL
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_end ON jobs (ended);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class History:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._lock = threading.Lock()
        self.database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            [(version,)] = self._run("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise ManagerError(f"cannot read {path}: {error}") from None
        if version not in (0, VERSION):
            raise ManagerError(f"{path} has format {version}, and this stratoflow reads format {VERSION}")
        self._run("PRAGMA journal_mode = WAL")
        if not version:
            self.database.executescript(_SCHEMA)

    def add(self, name: str) -> int:
        insert = "INSERT INTO jobs (name, state, submitted) VALUES (?, ?, ?) RETURNING id"
        return int(self._run(insert, name, State.CREATED, time.time())[0][0])

    def move(self, id: int, state: State) -> None:
        now = time.time()
        self._run(
            "UPDATE jobs SET state = ?, started = coalesce(?, started), ended = ? WHERE id = ?",
            *(state, now if state is State.RUNNING else None, now if state.is_final else None, id),
        )

    def get(self, id: int) -> JobRecord:
        if not (0 < id < _NO_JOB and (found := self._select("id = ?", id))):
            raise NotFoundError(f"there is no job {id}")
        return found[0]

    def next_scheduled(self) -> JobRecord | None:
        return next(iter(self._select("state = ? ORDER BY id LIMIT 1", State.SCHEDULED)), None)

    def newest(self, states: Sequence[State], limit: int, before: int | None = None) -> list[JobRecord]:
        page, bounds = "id < ? ORDER BY id DESC LIMIT ?", (min(max(before or _NO_JOB, 0), _NO_JOB), limit)
        if not states:
            return self._select(page, *bounds)
        pages = [self._select(f"state = ? AND {page}", state, *bounds) for state in set(states)]
        # A job that has moved meanwhile is on two pages.
        by_id = {job.id: job for job in merge(*pages, key=lambda job: -job.id)}
        return list(islice(by_id.values(), limit))

    def all_in(self, state: State) -> list[JobRecord]:
        return self._select("state = ?", state)

    def ended_before_last(self, count: int) -> list[JobRecord]:
        return self._select("ended IS NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?", count)

    def remove(self, id: int) -> None:
        self._run("DELETE FROM jobs WHERE id = ?", id)

    def _select(self, condition: str, *values: object) -> list[JobRecord]:
        rows = self._run(
            f"SELECT id, name, state, submitted, started, ended FROM jobs WHERE {condition}", *values
        )
        return [JobRecord(id, name, State(state), *times) for id, name, state, *times in rows]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self.database.execute(statement, values).fetchall()
