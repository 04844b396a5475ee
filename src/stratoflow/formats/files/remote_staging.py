"""Outputs named by a URI. Parts are moved in beside the old ones, and writing `_SUCCESS` commits them.

There are no locks there, so an output should have one writer at a time.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from stratoflow.errors import InputError, OutputError
from stratoflow.formats.files import dataset, manifests, remote, staging, storage
from stratoflow.formats.files.listing import is_hidden
from stratoflow.formats.files.manifests import SUCCESS, Manifest
from stratoflow.formats.files.storage import Entry
from stratoflow.plan.endpoints import Records, Staging

if TYPE_CHECKING:
    from stratoflow.formats.files.target import FileStaging, FileTarget

_REQUESTS_AT_ONCE = 16


class RemoteFolder(staging.StagingFolder):
    def __init__(self, target: str) -> None:
        self.target = target
        self.path = f"{staging.stem(target)}-{os.urandom(8).hex()}"
        self.output = self.new_path()

    def close(self) -> None:
        remote.remove_folder(self.path)


class _Held(NamedTuple):
    top: Entry | None
    files: dict[str, Entry]  # those that count, by name
    unlisted: list[str]  # the paths of those that were replaced, or never committed
    manifest: Manifest | None


def _held(location: str) -> _Held:
    if (top := storage.look(location)) is None or top.is_file:
        return _Held(top, {}, [], None)
    entries = remote.entries_in(location, recursive=True)
    files = {entry.path[len(location) + 1 :]: entry for entry in entries if entry.is_file}
    manifest = manifests.read(files[SUCCESS]) if SUCCESS in files else None
    counts = (
        (lambda _: True) if SUCCESS in files and not manifest else (manifest or Manifest(frozenset())).counts
    )
    counted = {name: entry for name, entry in files.items() if counts(name)}
    if not counted or (SUCCESS not in counted and len(counted) < len(files) and not _parts(counted)):
        top = None  # all there is was left by a first write that failed
    return _Held(top, counted, [entry.path for name, entry in files.items() if name not in counted], manifest)


def _parts(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name for name in names if not is_hidden(os.path.basename(name)))


def inspect(target: FileTarget) -> _Held:
    """What is there now, if the target may replace or extend it."""
    location = target.location
    if location.count("/") < 3:
        raise OutputError(f"{location} is a whole bucket or file system. Write to a folder inside it")
    if storage.look(top := "/".join(location.split("/")[:3])) is None:
        raise OutputError(f"{location} cannot be written: {top} does not exist")
    try:
        held = _held(location)
    except InputError as error:
        raise OutputError(str(error)) from None
    if held.top is not None:
        target.check_mode(held.top)
        for name in held.files:
            if not manifests.is_marked(name) and not dataset.belongs(name):
                raise dataset.stranger(location, name)
        if target.keeps_old:
            dataset.check_layout(location, list(held.files.values()), target.partition_by)
    return held


class RemoteStaging(Staging):
    def __init__(self, target: FileTarget, folder: RemoteFolder, drafts: FileStaging) -> None:
        self._target, self._folder, self._drafts = target, folder, drafts
        self._mark = manifests.new_mark()
        self._built_on: Entry | None = None
        self._staged: Mapping[str, str] = {}
        self._uncommitted: list[str] = []

    def write(self, partition: int, records: Records) -> Any:
        return self._drafts.write(partition, records)

    def prepare(self, receipts: Sequence[Any]) -> None:
        target = self._target
        with target.reporting():
            held = inspect(target)
            kept = [held.top, *held.files.values()] if held.top and target.keeps_old else []
            self._staged, self._built_on = self._drafts.named(receipts, kept), held.top
            if target.single_file:
                return
            if held.top and held.top.is_folder and not held.manifest:
                self._announce(Manifest(_parts(held.files)))  # or the new parts would count at once
            moves = {
                self._staged[x]: self._path(manifests.marked(x, self._mark)) for x in _parts(self._staged)
            }
            self._uncommitted = list(moves.values())
            _each(lambda source: remote.move_unseen(source, moves[source]), moves)

    def commit(self) -> None:
        target = self._target
        with target.reporting():
            held = inspect(target)
            if not target.single_file:
                stale = self._commit_folder(held)
            elif target.keeps_old and held.top != self._built_on:
                raise OutputError(f"{target.path} changed while this run was adding to it. Run the job again")
            else:
                remote.move(self._staged[""], target.location)
                stale = [*(entry.path for entry in held.files.values()), *held.unlisted]
        _each(remote.remove_file, stale)
        if target.exclusive:
            with suppress(OSError):
                _each(remote.remove_folder, staging.staging_folders(target.location))

    def _commit_folder(self, held: _Held) -> list[str]:
        """Gives the files that are now of no use."""
        target, own = self._target, set(self._uncommitted)
        if not own <= set(held.unlisted):
            raise OutputError(f"{target.path} was written by another run meanwhile. Run the job again")
        new = {manifests.marked(name, self._mark) for name in _parts(self._staged)}
        emptied = {os.path.dirname(name) for name in new} if target.mode == "replace_partitions" else ()
        kept = {name for name in held.files if target.keeps_old and os.path.dirname(name) not in emptied}
        # Files that describe the parts have fixed names, so those in use wait until after the commit.
        beside = self._staged.keys() - _parts(self._staged) - {SUCCESS}
        replaced = held.files.keys() - kept - beside - {SUCCESS}
        earlier = {
            path[len(target.location) + 1 :] for path in held.unlisted if not manifests.is_marked(path)
        }
        move = lambda name: remote.move(self._staged[name], self._path(name))
        _each(move, beside - held.files.keys())
        self._uncommitted = []  # a request that seems to fail may yet have taken effect
        self._announce(Manifest(_parts(kept) | new, frozenset(replaced | earlier)))
        _each(move, beside & held.files.keys())
        if held.top and held.top.is_file:
            remote.remove_file(target.location)
        left = [path for path in held.unlisted if path not in own] if target.exclusive else []
        return [*map(self._path, replaced), *left]

    def _announce(self, manifest: Manifest) -> None:
        with storage.create(draft := self._folder.new_path()) as file:
            file.write(manifest.encoded())
        remote.move(draft, self._path(SUCCESS))

    def _path(self, name: str) -> str:
        return os.path.join(self._target.location, name)

    def close(self) -> None:
        _each(remote.remove_file, self._uncommitted)
        self._folder.close()


def _each(request: Callable[[str], None], paths: Iterable[str]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, paths))
