"""File outputs: the modes, and how the parts that tasks write become one file or one folder."""

from __future__ import annotations

import abc
import contextlib
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar

from stratoflow.errors import InputError, OutputError, PlanError
from stratoflow.formats.files import dataset, partitions, storage, streams
from stratoflow.formats.files.listing import Path, absolute
from stratoflow.formats.files.partitions import Folder
from stratoflow.formats.files.staging import StagingFolder
from stratoflow.formats.files.storage import Entry
from stratoflow.formats.partitioning import by_folder
from stratoflow.formats.records import Rows, spelling_numbers
from stratoflow.formats.spool import spool_at
from stratoflow.immutable import immutable
from stratoflow.plan.endpoints import Records, Staging, Target

Columns = str | Sequence[str]

MODES = ("error", "overwrite", "append", "replace_partitions", "checkpoint")
_FILE_EXTENSIONS = {
    *(".txt", ".text", ".log", ".csv", ".tsv", ".tab", ".psv"),
    *(".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".avro"),
}


@immutable
class Part:
    """A file that a writer made."""

    path: str
    columns: Any = None  # what the writer needs to know to reconcile it with others
    lines_start: int = 0


class Writer(abc.ABC):
    """A file format, as an output needs it."""

    format_name: ClassVar[str]
    compression = ""  # the extension that tells a reader to decompress a part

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

    def target(
        self, path: Path, mode: str, single_file: bool | None, partition_by: Columns = ()
    ) -> FileTarget:
        return FileTarget(path, self, mode, single_file, partition_by)


class FileTarget(Target):
    def __init__(
        self, path: Path, writer: Writer, mode: str, single_file: bool | None, partition_by: Columns
    ) -> None:
        if mode not in MODES:
            raise PlanError(f"mode={mode!r} is not one of {', '.join(map(repr, MODES))}")
        self.path = absolute(path)
        if mode == "checkpoint" and storage.is_remote(self.path):
            raise PlanError(f'mode="checkpoint" needs a path on a file system, and {self.path} is not one')
        self.writer = writer
        self.mode = mode
        if single_file is None:
            named = streams.format_extension(self.path) in _FILE_EXTENSIONS
            compressed = bool(streams.split_compression(self.path)[1])
            single_file = (named or compressed) and not os.fspath(path).endswith(os.sep)
        self.single_file = single_file
        self.partition_by = (partition_by,) if isinstance(partition_by, str) else tuple(partition_by)
        if not all(isinstance(name, str) and name for name in self.partition_by):
            raise PlanError(f"partition_by={partition_by!r} must be the names of fields")
        if len(set(self.partition_by)) < len(self.partition_by):
            raise PlanError(f"partition_by={partition_by!r} names a field twice")
        if self.partition_by and single_file:
            raise PlanError(f"partition_by= writes a folder, and {self.path} is to be one file")
        if mode == "replace_partitions" and not self.partition_by:
            raise PlanError('mode="replace_partitions" needs partition_by=')

    @property
    def keeps_old(self) -> bool:
        return self.mode in ("append", "replace_partitions")

    @property
    def location(self) -> str:
        return storage.resolve(self.path)

    @property
    def exclusive(self) -> bool:
        return self.mode != "append"

    def part_name(self, number: int) -> str:
        return f"part-{number:05}{self.writer.extension}"

    def describe(self) -> str:
        return f"{self.writer.format_name} {self.path}"

    def check(self) -> None:
        with self.reporting():
            if storage.is_remote(self.path):
                from stratoflow.formats.files import remote_staging

                remote_staging.inspect(self)
            else:
                self.inspect(self.location)

    def stage(self) -> Staging:
        with self.reporting():
            if not storage.is_remote(self.path):
                return self.staging_in(StagingFolder(self.location))
            from stratoflow.formats.files.remote_staging import RemoteFolder, RemoteStaging

            return RemoteStaging(self, folder := RemoteFolder(self.location), self.staging_in(folder))

    def staging_in(self, folder: StagingFolder) -> FileStaging:
        return _FileStaging(self, folder)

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
        self.check_mode(old)
        if not (old.is_file or old.is_folder) or not storage.is_writable(location):
            raise OutputError(f"{self.path} cannot be written: it is read-only, a pipe or a device")
        if old.is_file:
            return [old]
        if storage.is_pinned(location):
            raise OutputError(
                f"{self.path} is the working folder or a mount point, so it cannot be replaced in one "
                "step. Write to a folder inside it"
            )
        entries = list(dataset.entries(location))
        if self.keeps_old:
            dataset.check_layout(location, entries, self.partition_by)
            dataset.check_format(location, entries, self.writer.extension)
        return [old, *entries]

    def check_mode(self, old: Entry) -> None:
        if self.mode == "error":
            raise self.already_exists()
        if self.keeps_old and (old.is_folder if self.single_file else old.is_file):
            kind = "file" if old.is_file else "folder"
            raise OutputError(f"{self.path} is a {kind}: to add to it, pass single_file={old.is_file}")

    def already_exists(self) -> OutputError:
        return OutputError(f'{self.path} already exists. Pass mode="overwrite" or mode="append"')


class FileStaging(Staging):
    """It commits on this machine's disks. For a URI, `RemoteStaging` takes its files and commits them."""

    @abc.abstractmethod
    def named(self, receipts: Sequence[Any], kept: Sequence[Entry]) -> dict[str, str]:
        """The finished files, by their names in the output; a single file's is empty.

        `kept` is the old output, itself first, if this one adds to it.
        """


class _FileStaging(FileStaging):
    def __init__(self, target: FileTarget, folder: StagingFolder) -> None:
        self._target = target
        self._folder = folder
        self._written: list[tuple[Folder, Part]] = []
        self._built_on: list[Entry] = []

    def write(self, partition: int, records: Records) -> list[tuple[Folder, Part]]:
        writer, new_path = self._target.writer, self._folder.new_path
        with self._target.reporting(), spelling_numbers():
            if not self._target.partition_by:
                return [(Folder("", ()), writer.write(records, new_path(writer.extension)))]
            with spool_at(new_path()) as spool:
                folders = by_folder(records, self._target.partition_by, spool)
                return [(folder, writer.write(rows, new_path(writer.extension))) for folder, rows in folders]

    def prepare(self, receipts: Sequence[list[tuple[Folder, Part]]]) -> None:
        self._written = list(chain.from_iterable(receipts or [self.write(0, Rows(()))]))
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

    def named(self, receipts: Sequence[list[tuple[Folder, Part]]], kept: Sequence[Entry]) -> dict[str, str]:
        target, staged = self._target, self._folder
        written = list(chain.from_iterable(receipts or [self.write(0, Rows(()))]))
        old = kept[0] if target.single_file and kept and kept[0].size else None
        parts = target.writer.reconcile([part for _, part in written], old, staged)
        if target.single_file and len(parts) == 1 and old is None:
            return {"": parts[0].path}
        if target.single_file:
            target.writer.join(parts, old, staged.output)
            return {"": staged.output}
        held = kept if target.mode == "append" else ()
        numbers, files = dataset.next_numbers(staged.target, held), {}
        for (folder, _), part in zip(written, parts, strict=True):
            files[os.path.join(folder.path, target.part_name(numbers[folder.path]))] = part.path
            numbers[folder.path] += 1
        for folder in dict.fromkeys(folder for folder, _ in written if target.partition_by):
            name, place = os.path.join(folder.path, partitions.TYPES_FILE), staged.new_path()
            types = dict(zip(target.partition_by, folder.types, strict=True))
            if name in files or held:
                earlier = files.get(name) or os.path.join(staged.target, name)
                dataset.check_types(folder, partitions.read_types(os.path.dirname(earlier)), types)
            partitions.write_types(place, types)
            files[name] = os.path.join(place, partitions.TYPES_FILE)
        return files

    def close(self) -> None:
        self._folder.close()

    def _build(self, old: list[Entry]) -> None:
        output = self._folder.output
        storage.remove(output)
        kept = old if self._target.keeps_old else []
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
        parts = writer.reconcile([part for _, part in self._written], old, self._folder)
        if len(parts) == 1 and old is None:
            storage.link_or_copy(parts[0].path, self._folder.output)
        else:
            writer.join(parts, old, self._folder.output)

    def _build_folder(self, kept: Sequence[Entry]) -> None:
        target = self._target
        parts = target.writer.reconcile([part for _, part in self._written], None, self._folder)
        new = dataset.Builder(self._folder.output, target.part_name, target.partition_by)
        replaced = {folder.path for folder, _ in self._written} if target.mode == "replace_partitions" else ()
        new.keep(self._folder.target, kept, replaced)
        for (folder, _), part in zip(self._written, parts, strict=True):
            new.add(folder, part.path)
        new.finish()
