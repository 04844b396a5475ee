"""File outputs: the modes, and how the parts that tasks write become one file or one folder."""

from __future__ import annotations

import abc
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from stratoflow.errors import InputError, OutputError, PlanError
from stratoflow.formats.files import storage, streams
from stratoflow.formats.files.listing import SUCCESS, Path, absolute
from stratoflow.formats.files.staging import StagingFolder
from stratoflow.formats.files.storage import Entry
from stratoflow.formats.records import Rows
from stratoflow.plan.endpoints import Records, Staging, Target

MODES = ("error", "overwrite", "append")
_FILE_EXTENSIONS = {
    *(".txt", ".text", ".log", ".csv", ".tsv", ".tab", ".psv"),
    *(".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".avro"),
}
# Ours, and those of Hadoop, Pig and Spark.
_PART = re.compile(r"part-(?:[mr]-)?(\d+)(?:[-.].*)?")
_BESIDE_PARTS = re.compile(r"_SUCCESS|_(common_)?metadata|\..*\.crc|\.pig_(schema|header)|\.DS_Store")


@dataclass(frozen=True)
class Part:
    """A file that a writer made."""

    path: str
    columns: Any = None  # what the writer needs to know to reconcile it with others
    lines_start: int = 0


class Writer(abc.ABC):
    """A file format, as an output needs it."""

    format_name: ClassVar[str]

    @property
    @abc.abstractmethod
    def extension(self) -> str:
        """How the names of parts end."""

    @abc.abstractmethod
    def write(self, records: Records, path: str) -> Part:
        """Write one partition as a complete file."""

    def reconcile(self, parts: Sequence[Part], old: Entry | None, folder: StagingFolder) -> Sequence[Part]:
        """Make parts agree on their columns, with each other and with a file that they will be added to."""
        return parts

    @abc.abstractmethod
    def join(self, parts: Sequence[Part], old: Entry | None, path: str) -> None:
        """Write one file with the rows of `old`, if given, and of the reconciled parts."""


class FileTarget(Target):
    def __init__(self, path: Path, writer: Writer, mode: str, single_file: bool | None) -> None:
        if mode not in MODES:
            raise PlanError(f"mode={mode!r} is not one of {', '.join(map(repr, MODES))}")
        self.path = absolute(path)
        self.writer = writer
        self.mode = mode
        if single_file is None:
            named = streams.format_extension(self.path) in _FILE_EXTENSIONS
            compressed = bool(streams.split_compression(self.path)[1])
            single_file = (named or compressed) and not os.fspath(path).endswith(os.sep)
        self.single_file = single_file

    @property
    def location(self) -> str:
        return storage.resolve(self.path)

    @property
    def exclusive(self) -> bool:
        return self.mode != "append"

    def describe(self) -> str:
        return f"{self.writer.format_name} {self.path}"

    def check(self) -> None:
        with self.reporting():
            self.inspect(self.location)

    def stage(self) -> Staging:
        with self.reporting():
            return _FileStaging(self, StagingFolder(self.location))

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(f"{self.path} cannot be written: {error.strerror or error}") from error

    def inspect(self, location: str) -> list[Entry]:
        """What is there now, itself first, if this target may replace or extend it."""
        holder = os.path.dirname(location)
        while (ancestor := storage.look(holder)) is None:
            holder = os.path.dirname(holder)
        if not ancestor.is_folder or not storage.is_writable(holder):
            problem = "is read-only" if ancestor.is_folder else "is not a folder"
            raise OutputError(f"{self.path} cannot be written: {holder} {problem}")
        old = storage.look(location)
        if old is None:
            return []
        if self.mode == "error":
            raise self.already_exists()
        if not (old.is_file or old.is_folder) or not storage.is_writable(location):
            raise OutputError(f"{self.path} cannot be written: it is read-only, a pipe or a device")
        if self.mode == "append" and old.is_file != self.single_file:
            kind = "file" if old.is_file else "folder"
            raise OutputError(f"{self.path} is a {kind}: to append to it, pass single_file={old.is_file}")
        if old.is_file:
            return [old]
        if storage.is_pinned(location):
            raise OutputError(
                f"{self.path} is the working folder or a mount point, so it cannot be replaced in one "
                "step. Write to a folder inside it"
            )
        return [old, *self._dataset(location)]

    def already_exists(self) -> OutputError:
        return OutputError(f'{self.path} already exists. Pass mode="overwrite" or mode="append"')

    def _dataset(self, folder: str) -> Iterator[Entry]:
        for name in sorted(storage.names_in(folder)):
            entry = storage.look(os.path.join(folder, name))
            if entry is None and storage.look(folder) and name not in storage.names_in(folder):
                continue  # another run replaced the folder just now
            if not (entry and entry.is_file and (_PART.fullmatch(name) or _BESIDE_PARTS.fullmatch(name))):
                raise OutputError(
                    f"{self.path} holds {name}, which is not part of a dataset, so the folder is left "
                    "as it is. Move that away, or write to another path"
                )
            yield entry


class _FileStaging(Staging):
    def __init__(self, target: FileTarget, folder: StagingFolder) -> None:
        self._target = target
        self._folder = folder
        self._parts: Sequence[Part] = ()
        self._built_on: list[Entry] = []

    def write(self, partition: int, records: Records) -> Part:
        writer = self._target.writer
        with self._target.reporting():
            return writer.write(records, self._folder.new_path(writer.extension))

    def prepare(self, receipts: Sequence[Part]) -> None:
        self._parts = receipts or [self.write(0, Rows(()))]
        with self._target.reporting(), self._folder.turn():
            self._build(self._target.inspect(self._folder.target))

    def commit(self) -> None:
        with self._target.reporting(), self._folder.turn():
            old = self._target.inspect(self._folder.target)
            if old != self._built_on:  # another run committed since `prepare`
                self._build(old)
            try:
                self._folder.publish(replace=bool(old))
            except FileExistsError:
                raise self._target.already_exists() from None

    def close(self) -> None:
        self._folder.close()

    def _build(self, old: list[Entry]) -> None:
        output = self._folder.output
        storage.remove(output)
        kept = old if self._target.mode == "append" else []
        try:
            if self._target.single_file:
                self._build_file(kept[0] if kept and kept[0].size else None)
            else:
                self._build_folder(kept[1:])
        except InputError as error:
            raise OutputError(f"cannot append to {self._target.path}: {error}") from None
        if old:
            if old[0].is_file == self._target.single_file:
                storage.copy_access(old[0].path, output)
            storage.flush(output)  # or a power cut could lose both the old output and the new
        self._built_on = old

    def _build_file(self, old: Entry | None) -> None:
        writer = self._target.writer
        parts = writer.reconcile(self._parts, old, self._folder)
        if len(parts) == 1 and old is None:
            storage.link_or_copy(parts[0].path, self._folder.output)
        else:
            writer.join(parts, old, self._folder.output)

    def _build_folder(self, kept: Sequence[Entry]) -> None:
        output, writer = self._folder.output, self._target.writer
        storage.make_folder(output)
        first = 0
        for entry in kept:
            if entry.name != SUCCESS:
                storage.link_or_copy(entry.path, os.path.join(output, entry.name))
            if part_name := _PART.fullmatch(entry.name):
                first = max(first, int(part_name[1]) + 1)
        for number, part in enumerate(writer.reconcile(self._parts, None, self._folder), first):
            storage.link_or_copy(part.path, os.path.join(output, f"part-{number:05}{writer.extension}"))
        storage.create(os.path.join(output, SUCCESS)).close()
