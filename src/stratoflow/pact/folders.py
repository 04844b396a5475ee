"""What a folder means to a source."""

import logging
import os
from collections.abc import Iterator

from stratoflow.formats.files import partitions
from stratoflow.formats.files.listing import Listing, Paths, files_under
from stratoflow.formats.files.storage import Entry


class ShallowListing(Listing):
    """Leaves out a folder's own folders, unless they are the `column=value` folders of a dataset."""

    def __init__(self, paths: Paths) -> None:
        super().__init__(paths)
        self._passed_over: set[str] = set()
        self._told = False

    def files(self) -> list[Entry]:
        files = super().files()
        missed = self._passed_over.difference(os.path.dirname(file.path) for file in files)
        self._passed_over.clear()  # or tasks would be sent it
        if missed and not self._told:
            self._told = True
            logging.getLogger("stratoflow").warning(
                "A PACT source reads no subfolders, such as %s. End its path in /** to read them", min(missed)
            )
        return files

    def _files_in(self, match: Entry) -> Iterator[Entry]:
        for file in files_under(match):
            between = file.path.removeprefix(match.path).strip("/").split("/")[:-1]
            if len(partitions.values_in(between)) == len(between):
                yield file
            else:
                self._passed_over.add(os.path.dirname(file.path))
