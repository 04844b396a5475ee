"""Which files of a remote dataset count, since a folder there cannot be replaced in one step.

A run's parts carry its mark in their names, and count once `_SUCCESS` lists them. It also lists the files
that they replace, until those are removed. Files that another program adds count as usual.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from stratoflow.errors import InputError
from stratoflow.formats.files import storage
from stratoflow.formats.files.storage import Entry

SUCCESS = "_SUCCESS"
_FORMAT, _VERSION = "stratoflow", 1
_MARK = re.compile(r"[^.]*-sf[0-9a-f]{16}(\..*)?")


class Manifest(NamedTuple):
    """Names are paths within the dataset."""

    parts: frozenset[str]
    replaced: frozenset[str] = frozenset()

    def counts(self, name: str) -> bool:
        return name in self.parts or not (is_marked(name) or name in self.replaced)

    def encoded(self) -> bytes:
        lists = {"parts": sorted(self.parts), "replaced": sorted(self.replaced)}
        return json.dumps({"format": _FORMAT, "version": _VERSION, **lists}).encode()


def new_mark() -> str:
    return "-sf" + os.urandom(8).hex()


def marked(name: str, mark: str) -> str:
    folder, file = os.path.split(name)
    stem, dot, extension = file.partition(".")
    return os.path.join(folder, stem + mark + dot + extension)


def is_marked(name: str) -> bool:
    return bool(_MARK.fullmatch(os.path.basename(name)))


def read(success: Entry) -> Manifest | None:
    """None if another program wrote it."""
    with storage.InputFile(success) as file:
        text = file.read()
    if not text.startswith(f'{{"format": "{_FORMAT}"'.encode()):
        return None
    try:
        if (recorded := json.loads(text))["version"] == _VERSION:
            return Manifest(frozenset(recorded["parts"]), frozenset(recorded["replaced"]))
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{success.path} is damaged, or from a later version of stratoflow")


def committed(files: Sequence[Entry], root: str) -> list[Entry]:
    """Those that count, of the files that a folder or glob leads to."""
    if [file.path for file in files] == [root]:
        return list(files)
    found: dict[str, Manifest | None] = {}

    @cache
    def dataset_around(folder: str) -> str | None:
        if success := storage.look(os.path.join(folder, SUCCESS)):
            found[folder] = read(success)
            return folder
        return dataset_around(os.path.dirname(folder)) if folder.count("/") > 2 else None

    def counts(file: Entry) -> bool:
        if (dataset := dataset_around(os.path.dirname(file.path))) is not None:
            return (manifest := found[dataset]) is None or manifest.counts(file.path[len(dataset) + 1 :])
        if is_marked(file.path):
            raise InputError(f"{file.path} is from a write that has not finished: there is no {SUCCESS}")
        return True

    kept = list(filter(counts, files))
    if storage.look(root):
        dataset_around(root)
        listed = {f"{folder}/{name}" for folder, each in found.items() if each for name in each.parts}
        for path in sorted(listed.difference(file.path for file in kept)):
            if path.startswith(root + "/") and not re.search(r"/[_.]", path.removeprefix(root)):
                raise InputError(f"{path} is listed in {SUCCESS}, but was removed, or written just now")
    return kept
