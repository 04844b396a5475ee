"""Sends small inputs down the paths that large ones take, in this process."""

from contextlib import ExitStack, contextmanager
from unittest import mock

FAST_PATHS = {
    "formats.strings.FEW_ROWS": 0,
    "formats.csv.table.LEAST_FOR_ARROW": 0,
    "formats.csv.positional.LEAST_FOR_ARROW": 0,
    "formats.csv.table._FEW_COLUMNS": 1,
    "formats.parquet.reader._WORTH_A_THREAD": 1,
    "optimizer.costs._LEAST_THAT_MATTERS": 0,
    "optimizer.rules.count_words_first._pays": lambda *_: True,
    "optimizer.rules.order_joins._WORTHWHILE": 100,
    "runtime.narrowing._LEAST_ROWS": 1,
    "runtime.narrowing._QUICK_BYTES": 0,
    "runtime.ranking._LEAST_ROWS": 4,
    "runtime.ranking._COLLISIONS": 1,
}
SMALL_BATCHES = {
    "columns.batches._PYTHON_ROWS": 3,
    "columns.batches._JOINED_ROWS": 7,
    "runtime.groups._ROWS_AT_ONCE": 5,
    "runtime.context.Limits.batch_bytes": 150,
    "runtime.context.Limits.buffer_bytes": 600,
    "runtime.context.Limits.group_bytes": 100,
    "runtime.context.Limits.sort_bytes": 2000,
}


@contextmanager
def applied(options):
    """Gives a job's options without `thresholds`, which hold meanwhile."""
    with ExitStack() as stack:
        for name, value in options.get("thresholds", {}).items():
            stack.enter_context(mock.patch(f"stratoflow.{name}", value))
        yield {name: value for name, value in options.items() if name != "thresholds"}
