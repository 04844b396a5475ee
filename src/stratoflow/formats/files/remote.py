"""Files named by a URI, reached through `pyarrow.fs`. `storage` sends such paths here."""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import glob
import io
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from pyarrow import fs

from stratoflow.formats.files.storage import Entry

_READ_AHEAD = 1 << 20  # every read is a request
_STEP = 8 << 20
_LARGEST_COPY = 5 << 30  # that S3 makes by itself


def _open(uri: str) -> tuple[Any, str]:
    """A file system, and a path in it. The rest of a URI is taken as typed, with no escapes."""
    scheme, _, rest = uri.partition("://")
    host, slash, path = rest.partition("/")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return _file_system(scheme, host, endpoint, region), (slash + path or "/") if scheme == "hdfs" else rest


@cache
def _file_system(scheme: str, host: str, endpoint: str | None, region: str | None) -> Any:
    if scheme == "s3" and endpoint:
        protocol, _, address = endpoint.rpartition("://")
        return fs.S3FileSystem(endpoint_override=address, scheme=protocol or None, region=region)
    return fs.FileSystem.from_uri(f"{scheme}://{host}/")[0]


def _entry(uri: str, info: Any) -> Entry:
    if not info.is_file:
        return Entry(uri, 0, (0, 0), stat.S_IFDIR)
    # A listing gives times to the millisecond, and a look at one object only to the second.
    return Entry(uri, info.size, (0, (info.mtime_ns or 0) // 10**9), stat.S_IFREG)


def existing(uri: str) -> Entry:
    system, path = _open(uri)
    if (info := system.get_file_info(path)).type == fs.FileType.NotFound:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
    return _entry(uri, info)


def entries_in(folder: str, *, recursive: bool) -> list[Entry]:
    system, path = _open(folder)
    found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=recursive))
    return [_entry(f"{folder}/{info.path[len(path) :].lstrip('/')}", info) for info in found]


def matches(pattern: str) -> list[str]:
    names = pattern.split("/")
    fixed = max(3, next((index for index, name in enumerate(names) if glob.has_magic(name)), len(names) - 1))
    entries = entries_in("/".join(names[:fixed]), recursive=len(names) > fixed + 1 or names[-1] == "**")
    return [entry.path for entry in entries if _fits(entry.path.split("/")[fixed:], names[fixed:])]


def _fits(names: Sequence[str], pattern: Sequence[str]) -> bool:
    if pattern and pattern[0] == "**":
        return any(_fits(names[skipped:], pattern[1:]) for skipped in range(len(names) + 1))
    if not names or not pattern:
        return not names and not pattern
    return fnmatch.fnmatchcase(names[0], pattern[0]) and _fits(names[1:], pattern[1:])


class Download(io.RawIOBase):
    """A file as it was listed. Once it is seen to have changed, `changed` is true."""

    def __init__(self, entry: Entry) -> None:
        system, path = _open(entry.path)
        self.changed = False
        self._entry, self._file = entry, system.open_input_file(path)
        self._position, self._held = 0, (0, b"")

    def read_at(self, offset: int, size: int) -> bytes:
        size = max(0, min(size, self._entry.size - offset))
        start, data = self._held
        if size and not (start <= offset and offset + size <= start + len(data)):
            start, data = self._held = offset, self._file.read_at(max(size, _READ_AHEAD), offset)
            now = existing(self._entry.path)
            self.changed |= (now.size, now.version) != (self._entry.size, self._entry.version)
        return data[offset - start : offset - start + size]

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._entry.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self.read_at(self._position, self._entry.size if size < 0 else size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)


class Upload(io.BufferedRandom):
    """A temporary file here, which is sent when it is closed, unless an error ends its `with` block."""

    def __init__(self, uri: str, *, extend: bool = False) -> None:
        super().__init__(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._uri: str | None = None
        system, path = _open(uri)
        if extend:
            with contextlib.suppress(FileNotFoundError), system.open_input_file(path) as old:
                shutil.copyfileobj(old, self, _STEP)
        self._uri = uri

    def close(self) -> None:
        uri, self._uri = self._uri, None
        try:
            if uri is not None:
                self.seek(0)
                _send(self, uri)
        finally:
            super().close()

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        self._uri = None if kind else self._uri
        self.close()


def _send(source: Any, uri: str) -> None:
    system, path = _open(uri)
    with system.open_output_stream(path, compression=None) as destination:
        shutil.copyfileobj(source, destination, _STEP)


def move(source: str, destination: str) -> None:
    """The destination appears whole, replacing what was there."""
    (system, old), new = _open(source), _open(destination)[1]
    if system.type_name == "hdfs":  # the others have no real folders
        system.create_dir(os.path.dirname(new))
    system.move(old, new)


def move_unseen(source: str, destination: str) -> None:
    """To a name that nobody reads yet, so that a file of any size will do."""
    if source.startswith("s3:") and existing(source).size > _LARGEST_COPY:
        system, path = _open(source)
        with system.open_input_file(path) as file:
            _send(file, destination)
    else:
        move(source, destination)


def remove_file(uri: str) -> None:
    system, path = _open(uri)
    with contextlib.suppress(OSError):
        system.delete_file(path)


def remove_folder(uri: str) -> None:
    remover(uri)()


def remover(folder: str) -> Callable[[], None]:
    system, path = _open(folder)

    def remove() -> None:
        with contextlib.suppress(OSError):
            system.delete_dir(path)

    return remove
