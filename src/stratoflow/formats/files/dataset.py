"""A dataset: a folder of `part-*` files, perhaps within `column=value` folders, and nothing else."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from stratoflow.errors import OutputError
from stratoflow.formats.files import partitions, storage, streams
from stratoflow.formats.files.listing import SUCCESS
from stratoflow.formats.files.partitions import Folder
from stratoflow.formats.files.storage import Entry

# Ours, and those of Hadoop, Pig and Spark.
_PART = re.compile(r"part-(?:[mr]-)?(\d+)(?:[-.].*)?")
_NUMBERED = re.compile(r"[1-9][0-9]*(\.(gz|bz2?|zstd?))?")  # parts only if `_SUCCESS` is beside them
_BESIDE_PARTS = re.compile(r"_SUCCESS|_types|_(common_)?metadata|\..*\.crc|\.pig_(schema|header)|\.DS_Store")
_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".parquet": "parquet",
    ".avro": "avro",
}


def entries(root: str, inside: str = "") -> Iterator[Entry]:
    """All that a dataset holds, each folder before its content. `OutputError` if it is no dataset."""
    folder = os.path.join(root, inside)
    names = sorted(storage.names_in(folder))
    ours = (_PART, _BESIDE_PARTS, _NUMBERED) if SUCCESS in names else (_PART, _BESIDE_PARTS)
    for name in names:
        path = os.path.join(folder, name)
        entry = storage.look(path)
        if entry is None and not storage.is_link(path):
            continue  # another run replaced the folder just now
        if entry and entry.is_file and any(pattern.fullmatch(name) for pattern in ours):
            yield entry
        elif entry and entry.is_folder and partitions.values_in([name]) and not storage.is_link(path):
            yield entry
            yield from entries(root, os.path.join(inside, name))
        else:
            raise stranger(root, os.path.join(inside, name))


def belongs(path: str) -> bool:
    """Whether a dataset may have a file at this path within it."""
    *folders, name = path.split(os.sep)
    named = _PART.fullmatch(name) or _BESIDE_PARTS.fullmatch(name)
    return bool(named) and len(partitions.values_in(folders)) == len(folders)


def stranger(root: str, path: str) -> OutputError:
    return OutputError(
        f"{root} holds {path}, which is not part of a dataset, so the folder is left as it is. "
        "Move that away, or write to another path"
    )


def next_numbers(root: str, held: Sequence[Entry]) -> Counter[str]:
    """For each folder within a dataset, the number after that of its last part."""
    numbers: Counter[str] = Counter()
    for entry in held:
        if part := _PART.fullmatch(entry.name):
            folder = os.path.dirname(entry.path[len(root) + 1 :])
            numbers[folder] = max(numbers[folder], int(part[1]) + 1)
    return numbers


def check_types(folder: Folder, recorded: dict[str, str], types: dict[str, str]) -> None:
    if recorded and recorded != types:
        raise OutputError(
            f"{folder.path} would stand for both {recorded} and {types}. Convert the values to one type"
        )


def check_layout(root: str, held: Sequence[Entry], partition_by: tuple[str, ...]) -> None:
    for folder in {os.path.dirname(entry.path) for entry in held if _PART.fullmatch(entry.name)}:
        columns = tuple(name for name, _ in partitions.values_in(folder.removeprefix(root).split(os.sep)))
        if columns != partition_by:
            raise OutputError(f"{root} has other folders: to add to it, pass partition_by={list(columns)}")


def check_format(root: str, held: Sequence[Entry], extension: str) -> None:
    """Parts of two formats could not be read together. Parts without an extension tell nothing."""
    ours = streams.format_extension("part" + extension)
    for entry in held:
        theirs = streams.format_extension(entry.name)
        if _PART.fullmatch(entry.name) and len({_FORMATS.get(ours), _FORMATS.get(theirs)} - {None}) > 1:
            raise OutputError(f"{root} holds {theirs} parts, so {ours} parts cannot be added to it")


class Builder:
    """Makes a dataset of links to files, so that keeping old parts copies nothing."""

    def __init__(self, root: str, part_name: Callable[[int], str], partition_by: Sequence[str]) -> None:
        self._root = root
        self._part_name = part_name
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
        numbers = next_numbers(old_root, held)
        self._next_number.update({folder: x for folder, x in numbers.items() if folder not in replaced})

    def add(self, folder: Folder, part: str) -> None:
        place = os.path.join(self._root, folder.path)
        if self._partition_by:
            storage.make_parents(place)
            self._record_types(place, folder)
        name = self._part_name(self._next_number[folder.path])
        storage.link_or_copy(part, os.path.join(place, name))
        self._next_number[folder.path] += 1

    def _record_types(self, place: str, folder: Folder) -> None:
        types = dict(zip(self._partition_by, folder.types, strict=True))
        check_types(folder, recorded := partitions.read_types(place), types)
        if not recorded:
            partitions.write_types(place, types)

    def finish(self) -> None:
        storage.create(os.path.join(self._root, SUCCESS)).close()
