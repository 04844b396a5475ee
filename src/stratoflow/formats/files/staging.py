"""The private folder beside an output in which it is built, and the renames that publish it.

A run holds a lock in its staging folder for as long as it lives. So a folder whose lock can be taken
was left by a dead run, and is safe to clear away.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import Any

from stratoflow.formats.files import storage

PREFIX = ".stratoflow-"
_LOCK = "lock"
_OUTPUT = "output"
# Where an old folder waits between two renames, on a file system that cannot exchange.
_PREVIOUS = "previous"


def stem(target: str) -> str:
    """How the hidden paths that belong to an output start. Its own name might be too long to extend."""
    parent, name = os.path.split(target)
    return os.path.join(parent, PREFIX + hashlib.sha256(os.fsencode(name)).hexdigest()[:16])


def staging_folders(target: str) -> list[str]:
    parent, start = os.path.split(stem(target) + "-")
    names = storage.names_in(parent) if storage.look(parent) else []
    return [os.path.join(parent, name) for name in names if name.startswith(start)]


def _displaced(folder: str) -> str | None:
    """The old output, if a commit moved it here and stopped before putting the new one in its place."""
    previous = os.path.join(folder, _PREVIOUS)
    return previous if storage.look(previous) and storage.look(os.path.join(folder, _OUTPUT)) else None


@contextlib.contextmanager
def _turn(target: str) -> Iterator[None]:
    path = stem(target) + ".lock"
    while (held := storage.lock(path, wait=True)) is None:
        storage.make_parents(os.path.dirname(target))
    with held:
        try:
            yield
        finally:
            storage.remove(path)


def _clear(folder: str, target: str) -> None:
    if previous := _displaced(folder):
        with contextlib.suppress(FileExistsError):
            storage.rename_to_new(previous, target)
    # First, so that a half-removed old output is never taken for one to put back.
    storage.remove(os.path.join(folder, _OUTPUT))
    storage.remove(folder)


def _sweep(target: str) -> None:
    for folder in staging_folders(target):
        with contextlib.suppress(PermissionError):  # another user's
            if held := storage.lock(os.path.join(folder, _LOCK), wait=False):
                with held:
                    _clear(folder, target)


def recover(target: str) -> None:
    """Put back an output that a dead run had moved aside."""
    with contextlib.suppress(OSError):
        if any(map(_displaced, staging_folders(target))):
            with _turn(target):
                _sweep(target)


class StagingFolder:
    """Build the new output at `output`, then `publish` it during a `turn`."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.path = f"{stem(target)}-{os.urandom(8).hex()}"
        self.output = os.path.join(self.path, _OUTPUT)
        self._made_parents = storage.make_parents(os.path.dirname(target))
        with self.turn():
            storage.make_folder(self.path, private=True)
            self._held = storage.lock(os.path.join(self.path, _LOCK), wait=True)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None}

    def new_path(self, suffix: str = "") -> str:
        return os.path.join(self.path, os.urandom(8).hex() + suffix)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other runs from changing the target, having cleared away what dead ones left."""
        with _turn(self.target):
            _sweep(self.target)
            yield

    def publish(self, *, replace: bool) -> None:
        old = storage.look(self.target) if replace else None
        if old is None:
            storage.rename_to_new(self.output, self.target)
        elif old.is_file and (new := storage.look(self.output)) and new.is_file:
            storage.rename(self.output, self.target)
        elif not storage.exchange(self.output, self.target):
            previous = os.path.join(self.path, _PREVIOUS)
            try:
                storage.rename(self.target, previous)
                storage.rename(self.output, self.target)
            finally:
                if _displaced(self.path):
                    storage.rename(previous, self.target)

    def close(self) -> None:
        if self._held is None:
            return
        with self._held:
            self._held = None
            _clear(self.path, self.target)
        for parent in self._made_parents:
            storage.remove_if_empty(parent)
