"""The output folder of a job: `part-m-00000` and so on, `_SUCCESS`, and hidden files that describe them."""

from __future__ import annotations

import abc
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stratoflow.errors import OutputError
from stratoflow.formats import strings
from stratoflow.formats.files import storage, streams
from stratoflow.formats.files.listing import SUCCESS
from stratoflow.formats.files.staging import StagingFolder
from stratoflow.formats.files.storage import Entry
from stratoflow.formats.files.target import FileTarget, Part, Writer
from stratoflow.formats.records import Rows
from stratoflow.plan.endpoints import Records, Staging


class PartWriter(Writer):
    """A format whose parts stay files of their own."""

    @abc.abstractmethod
    def write_file(self, records: Records, path: str) -> None: ...

    def write(self, records: Records, path: str) -> Part:
        self.write_file(records, path)
        return Part(path)

    def join(self, parts: Sequence[Part], old: Entry | None, path: str) -> None:
        raise OutputError(f"{self.format_name} files cannot be joined")


@dataclass(frozen=True)
class BytesWriter(PartWriter):
    """Writes rows that are strings or bytes, each followed by `ending`."""

    format_name = "text"

    compression: str = ""
    header: bytes = b""
    ending: bytes = b"\n"

    @property
    def extension(self) -> str:
        return self.compression

    def write_file(self, records: Records, path: str) -> None:
        chunks = (strings.text_bytes(self.ended(batch.columns[0])) for batch in records.batches())
        with storage.create(path) as file:
            if self.header:
                streams.write_member(file, [self.header], self.compression)
            streams.write_member(file, chunks, self.compression)

    def ended(self, rows: pa.Array) -> pa.Array:
        import pyarrow.compute as pc

        return pc.binary_join_element_wise(rows.cast("binary"), b"", self.ending)


class JobOutput(FileTarget):
    """`phase` is the letter in the parts' names: `m` if no shuffle made the rows, else `r`."""

    def __init__(
        self, path: str, writer: Writer, phase: str, overwrite: bool = False, beside: Mapping[str, bytes] = {}
    ) -> None:
        super().__init__(path, writer, "overwrite" if overwrite else "error", False, ())
        self.phase = phase
        self.beside = dict(beside)

    def already_exists(self) -> OutputError:
        return OutputError(f"{self.path} already exists. Remove it first, or store into another folder")

    def stage(self) -> Staging:
        with self.reporting():
            return _JobStaging(self, StagingFolder(self.location))

    def write_parts(self, records: Records, folder: StagingFolder) -> dict[str, str]:
        """Write one partition. Gives each file's path by its name in the output, with `{}` for a number."""
        part = self.writer.write(records, folder.new_path(self.writer.extension))
        return {f"part-{self.phase}-{{:05}}{self.writer.extension}": part.path}


class _JobStaging(Staging):
    def __init__(self, target: JobOutput, folder: StagingFolder) -> None:
        self._target = target
        self._folder = folder

    def write(self, partition: int, records: Records) -> dict[str, str]:
        with self._target.reporting():
            return self._target.write_parts(records, self._folder)

    def prepare(self, receipts: Sequence[dict[str, str]]) -> None:
        output = self._folder.output
        with self._target.reporting():
            storage.make_folder(output)
            for number, files in enumerate(receipts or [self.write(0, Rows(()))]):
                for name, path in files.items():
                    destination = os.path.join(output, name.format(number))
                    storage.make_parents(os.path.dirname(destination))
                    storage.rename(path, destination)
            for name, content in {**self._target.beside, SUCCESS: b""}.items():
                with storage.create(os.path.join(output, name)) as file:
                    file.write(content)
            if old := self._target.inspect(self._folder.target):
                if old[0].is_folder:
                    storage.copy_access(old[0].path, output)
                storage.flush(output)  # or a power cut could lose both the old output and the new

    def commit(self) -> None:
        with self._target.reporting(), self._folder.turn():
            try:
                self._folder.publish(replace=bool(self._target.inspect(self._folder.target)))
            except FileExistsError:
                raise self._target.already_exists() from None

    def close(self) -> None:
        self._folder.close()
