"""Outputs that are written again only when their inputs, code or arguments have changed.

Few formats give values back exactly, so a private folder beside the output keeps the rows themselves, for
later steps to read. Its manifest is written last, and says what they and the output were made from.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from stratoflow import shipping
from stratoflow.columns.batches import Batch, decode_all
from stratoflow.errors import InputError
from stratoflow.formats.files import storage
from stratoflow.formats.files.listing import files_under
from stratoflow.formats.files.target import FileTarget
from stratoflow.immutable import immutable
from stratoflow.pipeline.fingerprints import Fingerprint, fingerprint
from stratoflow.plan.datasets import Block, Dataset, Layout
from stratoflow.plan.endpoints import Records, Staging, Target
from stratoflow.plan.graph import walk
from stratoflow.plan.operators import Node, Sink
from stratoflow.plan.shapes import Shape, refine, widen_all
from stratoflow.runtime.blocks import BlockFile, read_blocks

VERSION = 1
_MANIFEST = "manifest.json"
_INDEX = "index"


def with_checkpoints(
    roots: Sequence[Node], checkpoints: Mapping[Node, FileTarget], caches: Mapping[Node, Dataset]
) -> tuple[list[Node], dict[Node, Dataset]]:
    """The roots that are still to be computed, and the rows that are known already."""
    known, left = dict(caches), []
    for node in walk(roots):
        if node in checkpoints and (found := _Checkpoint(node, checkpoints[node]).load()) is not None:
            known[node] = found
    for root in roots:
        if not (isinstance(root, Sink) and is_checkpoint(root.target)):
            left.append(root)
        elif (checkpoint := _Checkpoint(root.input, root.target)).load() is None:  # type: ignore[arg-type]
            left.append(replace(root, target=checkpoint))
            for node in set(caches).intersection(
                walk([root])
            ):  # a cache may be older than the inputs are now
                known.pop(node, None)
    return left, known


def is_checkpoint(target: Target) -> bool:
    return isinstance(target, FileTarget) and target.mode == "checkpoint"


def _state(path: str) -> list[Any]:
    """Enough to tell whether any file there has been changed, added or removed."""
    entry = storage.look(path)
    files = files_under(entry) if entry else ()
    return [entry is not None, *([file.path, file.size, *file.version] for file in files)]


class _Checkpoint(Target):
    def __init__(self, node: Node, output: FileTarget) -> None:
        self._shape = node.shape
        self._output = output
        self._made_from = fingerprint(node, output)  # now: an input that changes later must not match
        holder, name = os.path.split(output.location)
        self._folder = Path(holder, f".{name}.checkpoint")

    @property
    def location(self) -> str:
        return self._output.location

    @property
    def exclusive(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{self._output.describe()}, as a checkpoint"

    def check(self) -> None:
        self._output.check()

    def stage(self) -> Staging:
        staging = self._output.stage()
        if self._made_from is None:
            return staging
        try:
            with self._output.reporting():
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                rows = tempfile.mkdtemp(prefix="rows-", dir=self._folder)
        except BaseException:
            staging.close()
            raise
        return _Keeping(self._output, staging, Path(rows), self._made_from)

    def load(self) -> Dataset | None:
        """The rows, if they and the output are what a run would make now."""
        if self._made_from is None:
            return None
        try:
            status = self._folder.stat()
            if status.st_uid != os.getuid() or status.st_mode & 0o022:  # pickles can run code
                return None
            manifest = json.loads((self._folder / _MANIFEST).read_bytes())
            rows = self._folder / manifest["rows"]
            wanted = _manifest(self._made_from, self.location, rows)
            if any(manifest[name] != value for name, value in wanted.items()):
                return None
            same = dict(zip(map(bytes.fromhex, manifest["classes"]), self._made_from.classes, strict=True))
            partitions = shipping.unseal((rows / _INDEX).read_bytes(), same)
        except (OSError, InputError, ValueError, LookupError, TypeError):
            return None
        shape = refine(self._shape, widen_all(block.shape for block in chain(*partitions)))
        return Dataset(shape, partitions, Layout(len(partitions)))


def _manifest(made_from: Fingerprint, output: str, rows: Path) -> dict[str, Any]:
    return {
        "version": VERSION,
        "fingerprint": made_from.digest,
        "output": _state(output),
        "rows": rows.name,
        "files": _state(str(rows)),
    }


@immutable
class _Kept:
    shape: Shape
    threads: int
    blocks: Sequence[Block]

    def batches(self) -> Iterator[Batch]:
        return read_blocks(self.blocks)

    def rows(self) -> Iterator[Any]:
        return decode_all(self.batches())


class _Keeping(Staging):
    """Keeps each partition's rows on their way to the output."""

    def __init__(self, output: FileTarget, staging: Staging, rows: Path, made_from: Fingerprint) -> None:
        self._output = output
        self._staging = staging
        self._rows = rows
        self._made_from: Fingerprint = made_from
        self._committed = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_made_from"}

    def write(self, partition: int, records: Records) -> tuple[list[Block], Any]:
        with self._output.reporting(), BlockFile(str(self._rows)) as file:
            blocks = [file.write(batch) for batch in records.batches() if len(batch)]
        return blocks, self._staging.write(partition, _Kept(records.shape, records.threads, blocks))

    def prepare(self, receipts: Sequence[tuple[list[Block], Any]]) -> None:
        with self._output.reporting():
            (self._rows / _INDEX).write_bytes(shipping.seal([blocks for blocks, _ in receipts] or [[]]))
            storage.flush(str(self._rows))
        self._staging.prepare([receipt for _, receipt in receipts])

    def commit(self) -> None:
        self._staging.commit()
        folder = self._rows.parent
        with self._output.reporting():
            manifest = _manifest(self._made_from, self._output.location, self._rows)
            manifest["classes"] = [shipping.token_of(cls).hex() for cls in self._made_from.classes]
            (draft := self._rows / _MANIFEST).write_text(json.dumps(manifest))
            draft.replace(folder / _MANIFEST)
        self._committed = True
        for other in set(folder.glob("rows-*")) - {self._rows}:
            shutil.rmtree(other, ignore_errors=True)

    def close(self) -> None:
        if not self._committed:
            shutil.rmtree(self._rows, ignore_errors=True)
            with suppress(OSError):
                self._rows.parent.rmdir()
        self._staging.close()
