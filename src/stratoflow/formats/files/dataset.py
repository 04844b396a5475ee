"""A dataset: a folder of `part-*` files, perhaps within `column=value` folders, and nothing else."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from stratoflow.errors import OutputError
from stratoflow.formats.files import partitions, storage
from stratoflow.formats.files.listing import SUCCESS
from stratoflow.formats.files.partitions import Folder
from stratoflow.formats.files.storage import Entry

# Ours, and those of Hadoop, Pig and Spark.
_PART = re.compile(r"part-(?:[mr]-)?(\d+)(?:[-.].*)?")
_BESIDE_PARTS = re.compile(r"_SUCCESS|_types|_(common_)?metadata|\..*\.crc|\.pig_(schema|header)|\.DS_Store")


def entries(root: str, inside: str = "") -> Iterator[Entry]:
    """All that a dataset holds, each folder before its content. `OutputError` if it is no dataset."""
    folder = os.path.join(root, inside)
    for name in sorted(storage.names_in(folder)):
        path = os.path.join(folder, name)
        entry = storage.look(path)
        if entry is None and not storage.is_link(path):
            continue  # another run replaced the folder just now
        if entry and entry.is_file and (_PART.fullmatch(name) or _BESIDE_PARTS.fullmatch(name)):
            yield entry
        elif entry and entry.is_folder and partitions.values_in([name]) and not storage.is_link(path):
            yield entry
            yield from entries(root, os.path.join(inside, name))
        else:
            raise OutputError(
                f"{root} holds {os.path.join(inside, name)}, which is not part of a dataset, so the folder "
                "is left as it is. Move that away, or write to another path"
            )


def check_layout(root: str, held: Sequence[Entry], partition_by: tuple[str, ...]) -> None:
    for folder in {os.path.dirname(entry.path) for entry in held if _PART.fullmatch(entry.name)}:
        columns = tuple(name for name, _ in partitions.values_in(folder.removeprefix(root).split(os.sep)))
        if columns != partition_by:
            raise OutputError(f"{root} has other folders: to add to it, pass partition_by={list(columns)}")


class Builder:
    """Makes a dataset of links to files, so that keeping old parts copies nothing."""

    def __init__(self, root: str, extension: str, partition_by: Sequence[str]) -> None:
        self._root = root
        self._extension = extension
        self._partition_by = partition_by
        self._next_number: Counter[str] = Counter()
        storage.make_folder(root)

    def keep(self, old_root: str, held: Sequence[Entry], replaced: Collection[str]) -> None:
        for entry in held:
            relative = os.path.relpath(entry.path, old_root)
            folder, path = os.path.dirname(relative), os.path.join(self._root, relative)
            if entry.is_folder:
                storage.make_folder(path)
                storage.copy_access(entry.path, path)
            elif folder not in replaced and relative != SUCCESS:
                storage.link_or_copy(entry.path, path)
                if part := _PART.fullmatch(entry.name):
                    self._next_number[folder] = max(self._next_number[folder], int(part[1]) + 1)

    def add(self, folder: Folder, part: str) -> None:
        place = os.path.join(self._root, folder.path)
        if self._partition_by:
            storage.make_parents(place)
            self._record_types(place, folder)
        name = f"part-{self._next_number[folder.path]:05}{self._extension}"
        storage.link_or_copy(part, os.path.join(place, name))
        self._next_number[folder.path] += 1

    def _record_types(self, place: str, folder: Folder) -> None:
        types = dict(zip(self._partition_by, folder.types, strict=True))
        if not (recorded := partitions.read_types(place)):
            partitions.write_types(place, types)
        elif recorded != types:
            raise OutputError(
                f"{folder.path} would stand for both {recorded} and {types}. Convert the values to one type"
            )

    def finish(self) -> None:
        storage.create(os.path.join(self._root, SUCCESS)).close()
