"""Driving readers and targets as the engine does, in every way that must agree."""

from unittest import mock

from stratoflow import shipping
from stratoflow.columns.batches import Batch, encode_all
from stratoflow.driver.commits import commit_together
from stratoflow.formats.records import Rows
from stratoflow.plan.shapes import widen_all


def shipped(value):
    return shipping.unseal(shipping.seal(value))


def rows_of(reader, count=1):
    splits = reader.splits(count)
    assert 1 <= len(splits) <= count
    return [row for split in splits for row in shipped(reader).rows(shipped(split))]


@mock.patch("stratoflow.formats.csv.table.LEAST_FOR_ARROW", 0)  # small files take both parsers
def batch_rows(reader, count=1, *, shape=None, conditions=(), threads=1, size=1 << 20):
    shape = reader.shape if shape is None else shape
    rows = []
    for split in reader.splits(count):
        for batch in shipped(reader).batches(shipped(split), shape, conditions, threads, size):
            assert batch.shape == shape
            batch.data.validate(full=True)
            rows += batch.rows()
    return rows


def read(reader):
    """The rows, which must be the same, types included, however they are read."""
    rows = rows_of(reader)
    others = [rows_of(reader, 3), rows_of(reader, 17)]
    if reader.shape.known:
        others += [batch_rows(reader), batch_rows(reader, 5, threads=2, size=16)]
    for other in others:
        assert repr(other) == repr(rows)
    reader.statistics()
    return rows


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Columnar(Rows):
    """Records whose shape is known."""

    def __init__(self, rows, shape=None):
        super().__init__(rows)
        self.shape = shape or widen_all(batch.shape for batch in encode_all(rows))

    def batches(self):
        # A slice, so that no writer can count on offsets that start at 0.
        rows = list(self._rows)
        yield Batch.of_rows(rows[:1] + rows, self.shape).slice(len(rows[:1]), len(rows))


def prepared(target, *partitions, records=Rows):
    target.check()
    staging = target.stage()
    try:
        receipts = [shipped(shipped(staging).write(i, records(rows))) for i, rows in enumerate(partitions)]
        staging.prepare(receipts)
    except BaseException:
        staging.close()
        raise
    return staging


def commit(staging):
    commit_together([("", staging)])


def write(target, *partitions, records=Rows):
    staging = prepared(target, *partitions, records=records)
    try:
        commit(staging)
    finally:
        staging.close()


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
