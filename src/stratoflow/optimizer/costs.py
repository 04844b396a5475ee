"""Every cost formula, in seconds on an ordinary core, and every rule for what fits in memory."""

import math
from dataclasses import dataclass

from stratoflow.optimizer.estimates import Estimate
from stratoflow.optimizer.settings import Settings

_TASK = 0.003  # to start a task and its queries
_STORED_BYTE = 2e-9  # written and read back, mostly through the page cache
_SCATTERED_ROW = 40e-9
_BUILT_ROW, _BUILT_BYTE = 60e-9, 1e-9
_PROBED_ROW = 15e-9
_SORTED_ROW = 150e-9
_PYTHON_ROW = 1e-6
# Nothing is known of a Python function, and a hundred calls may take an hour. Assuming this much makes
# its step worth cutting into tasks; they only leave the process if they do prove slow.
_LEAST_PYTHON = 2.0

_PYTHON_TASK_BYTES = 4 << 20
_MOST_BUCKETS = 4096


@dataclass(frozen=True)
class Cost:
    network: float = 0
    disk: float = 0
    cpu: float = 0

    @property
    def seconds(self) -> float:
        return self.cpu


def tasks(count: int) -> float:
    return _TASK * count


def storing(data: Estimate, consumers: int) -> float:
    return data.bytes * _STORED_BYTE + tasks(consumers)


def scattering(data: Estimate, consumers: int) -> float:
    return storing(data, consumers) + data.rows * _SCATTERED_ROW


def broadcasting(data: Estimate, consumers: int) -> float:
    return data.bytes * _STORED_BYTE * (1 + consumers) / 2


def hash_join(build: Estimate, probe: Estimate, copies: int) -> float:
    return copies * (build.rows * _BUILT_ROW + build.bytes * _BUILT_BYTE) + probe.rows * _PROBED_ROW


def sorting(data: Estimate) -> float:
    return data.rows * _SORTED_ROW + data.bytes * _BUILT_BYTE


def python(data: Estimate, partitions: int, settings: Settings) -> float:
    return max(_LEAST_PYTHON, data.rows * _PYTHON_ROW) / min(partitions, settings.slots)


def python_partitions(data: Estimate, settings: Settings) -> int:
    """Several tasks a slot, so that no slot waits long for the last one."""
    if settings.slots == 1:
        return 1
    each = min(8, max(2, math.ceil(data.bytes / _PYTHON_TASK_BYTES / settings.slots)))
    return max(1, min(each * settings.slots, math.ceil(data.rows)))


def _table_bytes(held: Estimate, settings: Settings) -> float:
    """A hash table takes about twice its rows, and gets half of a task's memory."""
    return 2 * (2 * held.bytes + 32 * held.rows) * 4.0**settings.shortages


def table_fits(held: Estimate, partitions: int, settings: Settings) -> bool:
    """Whether each of so many tasks has room for a hash table of all these rows."""
    return _table_bytes(held, settings) * min(partitions, settings.slots) <= settings.memory


def buckets(held: Estimate, settings: Settings) -> int:
    """How many partitions a hash table of these rows must be cut into."""
    if table_fits(held, 1, settings) and not settings.shortages:
        return 1
    needed = math.ceil(_table_bytes(held, settings) * settings.slots / settings.memory)
    # After a shortage the estimate is known to be wrong, so it cannot be the only guide.
    return min(_MOST_BUCKETS, max(min(needed, math.ceil(held.rows)), 8**settings.shortages))
