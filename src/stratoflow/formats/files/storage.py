"""Every call to the file system that `formats` makes. A path may be a URI, where that makes sense."""

import contextlib
import ctypes
import errno
import fcntl
import glob
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from stratoflow.errors import InputError

if TYPE_CHECKING:
    from stratoflow.formats.files.remote import Download

SCHEMES = ("s3://", "gs://", "hdfs://")
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_AT_FDCWD = -100
# The flags of renameat2, and of macOS's renamex_np.
_NO_REPLACE, _EXCHANGE = (4, 2) if sys.platform == "darwin" else (1, 2)


class Entry(NamedTuple):
    """A file or folder as it was at one moment."""

    path: str
    size: int
    version: tuple[int, int]  # its inode, and when it last changed
    mode: int
    # The `name=value` folders that a listing passed through on its way here.
    folders: tuple[tuple[str, str | None], ...] = ()

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


def _entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, (status.st_ino, status.st_mtime_ns), status.st_mode)


def changed_at(path: str) -> int | None:
    """When a local file or its metadata last changed."""
    try:
        return None if is_remote(path) else os.stat(path).st_ctime_ns
    except OSError:
        return None


def is_remote(path: str) -> bool:
    return path.startswith(SCHEMES)


def existing(path: str) -> Entry:
    if is_remote(path):
        from stratoflow.formats.files import remote

        return remote.existing(path)
    return _entry(path, os.stat(path))


def look(path: str) -> Entry | None:
    """What a path leads to, if anything."""
    try:
        return existing(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_still_there(entry: Entry) -> bool:
    """Whether a path leads to the same file or folder as before, changed or not."""
    now = look(entry.path)
    return now is not None and now.version[0] == entry.version[0]


def names_in(folder: str) -> list[str]:
    if is_remote(folder):
        from stratoflow.formats.files import remote

        return [entry.name for entry in remote.entries_in(folder, recursive=False)]
    return os.listdir(folder)


def matches(pattern: str) -> list[str]:
    if is_remote(pattern):
        from stratoflow.formats.files import remote

        return remote.matches(pattern)
    _check_searchable(pattern)
    return glob.glob(pattern, recursive=True)


def _check_searchable(pattern: str) -> None:
    """`glob` passes over a folder that it may not look into, which would lose that folder's rows."""
    names = pattern.rstrip(os.sep).split(os.sep)
    for depth, name in enumerate(names[1:], start=1):
        needed = os.R_OK | os.X_OK if glob.has_magic(name) else os.X_OK
        for folder in glob.iglob(os.sep.join([*names[:depth], ""]), recursive=True):
            if not os.access(folder, needed) and os.path.isdir(folder):
                raise InputError(f"{folder.rstrip(os.sep)} cannot be read: {os.strerror(errno.EACCES)}")


def resolve(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)


def is_link(path: str) -> bool:
    return os.path.islink(path)


def is_pinned(folder: str) -> bool:
    """Whether a folder must stay where it is: a mount point, or the working folder."""
    return os.path.ismount(folder) or folder == os.getcwd()


def is_writable(path: str) -> bool:
    return os.access(path, os.W_OK)


class InputFile(io.RawIOBase):
    """A file that gives the bytes it had when it was listed, or an `InputError`."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        try:
            self._file = _download(entry) if is_remote(entry.path) else io.FileIO(entry.path)
        except FileNotFoundError:
            raise self._changed() from None
        except OSError as error:
            raise InputError(f"{entry.path} cannot be read: {error.strerror or error}") from None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with self._checked():
            return self._file.readinto(buffer)

    def read_at(self, offset: int, size: int) -> bytes:
        with self._checked():
            if isinstance(self._file, io.FileIO):
                return os.pread(self._file.fileno(), size, offset)
            return self._file.read_at(offset, size)

    def read(self, size: int = -1) -> bytes:
        with self._checked():
            return self._file.read(size)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
            changed = self._has_changed()
        except FileNotFoundError:
            changed = True
        except OSError as error:
            raise InputError(f"{self.entry.path} cannot be read: {error.strerror or error}") from None
        if changed:
            raise self._changed()

    def _has_changed(self) -> bool:
        if not isinstance(self._file, io.FileIO):
            return self._file.changed
        now = _entry(self.entry.path, os.fstat(self._file.fileno()))
        return (now.size, now.version) != (self.entry.size, self.entry.version)

    def _changed(self) -> InputError:
        return InputError(f"{self.entry.path} changed while the job was reading it. Run the job again")


def _download(entry: Entry) -> "Download":
    from stratoflow.formats.files import remote

    return remote.Download(entry)


def _upload(path: str, *, extend: bool) -> BinaryIO:
    from stratoflow.formats.files import remote

    return remote.Upload(path, extend=extend)


def create(path: str) -> BinaryIO:
    return _upload(path, extend=False) if is_remote(path) else open(path, "x+b")


def temporary(near: str) -> BinaryIO:
    """A file with no name, on the disk that holds a path if that is on this machine."""
    return tempfile.TemporaryFile(dir=None if is_remote(near) else os.path.dirname(near))


def extend(path: str) -> BinaryIO:
    return _upload(path, extend=True) if is_remote(path) else open(path, "ab")


def reopen(path: str) -> BinaryIO:
    """Open a file that nobody else changes, for reading."""
    return io.BufferedReader(InputFile(existing(path))) if is_remote(path) else open(path, "rb")


def make_folder(path: str, *, private: bool = False) -> None:
    if not is_remote(path):  # there, writing a file makes its folders
        os.mkdir(path, 0o700 if private else 0o777)


def make_parents(folder: str) -> list[str]:
    """Make a folder and its parents. Returns those that were missing, innermost first."""
    if is_remote(folder):
        return []
    missing = []
    ancestor = folder
    while look(ancestor) is None:
        missing.append(ancestor)
        ancestor = os.path.dirname(ancestor)
    os.makedirs(folder, exist_ok=True)
    return missing


def remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def remove(path: str) -> None:
    """Remove a file or a whole folder, as far as that is allowed."""
    try:
        os.unlink(path)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def remover(folder: str) -> Callable[[], None]:
    """Removes a folder later, from the file system that its path means now."""
    if is_remote(folder):
        from stratoflow.formats.files import remote

        return remote.remover(folder)
    return partial(remove, folder)


def link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(os.path.realpath(source), destination)
    except OSError:
        shutil.copy2(source, destination)


def copy_access(source: str, destination: str) -> None:
    """Give a replacement the group and permissions of what it replaces."""
    with contextlib.suppress(PermissionError):
        os.chown(destination, -1, os.stat(source).st_gid)
    shutil.copymode(source, destination)


def flush(path: str) -> None:
    """Wait until a file, or a folder and all in it, is on the disk."""
    if os.path.isdir(path):
        for name in os.listdir(path):
            flush(os.path.join(path, name))
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def rename(source: str, destination: str) -> None:
    os.replace(source, destination)


def rename_to_new(source: str, destination: str) -> None:
    """Rename, or raise `FileExistsError`."""
    if not _rename_with(_NO_REPLACE, source, destination):
        if os.path.lexists(destination):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), destination)
        os.rename(source, destination)


def exchange(one: str, other: str) -> bool:
    """Swap two paths in one step. False if this file system cannot."""
    return _rename_with(_EXCHANGE, one, other)


def _rename_with(flags: int, source: str, destination: str) -> bool:
    libc = ctypes.CDLL(None, use_errno=True)
    old, new = os.fsencode(source), os.fsencode(destination)
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, flags)
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(old, new, flags)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code), destination)
    return not failed


def lock(path: str, *, wait: bool) -> BinaryIO | None:
    """Lock a file, made if need be, until the result is closed or the process ends.

    None if another holds the lock, or if the file was removed meanwhile.
    """
    with contextlib.ExitStack() as opened, contextlib.suppress(BlockingIOError, FileNotFoundError):
        file = opened.enter_context(open(path, "ab"))
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
            opened.pop_all()
            return file
    return None
