"""Drops each document that nearly repeats an earlier one, without comparing every two.

Two texts have the same MinHash with a probability equal to the share of word triples they have in common.
So those that agree on a whole band of MinHashes are probably alike, and only they are compared.
"""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import Any

import stratoflow as sf

BANDS, HASHES_A_BAND = 16, 4
ALIKE = 0.8


def triples(text: str) -> set[str]:
    words = re.findall(r"\w+", text.casefold())
    return {" ".join(words[start : start + 3]) for start in range(max(1, len(words) - 2))}


def under_bands(document: dict[str, Any]) -> Iterator[tuple[tuple[int, ...], tuple[int, str]]]:
    hashes = struct.Struct(f"<{BANDS * HASHES_A_BAND}I")
    digests = (hashlib.shake_128(each.encode()).digest(hashes.size) for each in triples(document["text"]))
    least = list(map(min, zip(*map(hashes.unpack, digests), strict=True)))
    for band in range(BANDS):
        yield (band, *least[band::BANDS]), (document["id"], document["text"])


def repeats(band: tuple[int, ...], documents: list[tuple[int, str]]) -> Iterator[dict[str, int]]:
    if len(documents) == 1:
        return
    originals: list[set[str]] = []
    for number, text in documents:
        own = triples(text)
        if any(len(own & other) >= ALIKE * len(own | other) for other in originals):
            yield {"id": number}
        else:
            originals.append(own)


def plan(documents: str, output: str) -> sf.Pipeline:
    """DOCUMENTS is JSON lines with an id and a text, perhaps gzipped. OUTPUT gets those that are kept."""
    p = sf.Pipeline()
    everything = p.read_json(documents)
    candidates = everything.flat_map(under_bands).group_by_key(sort_by=lambda document: document[0])
    everything.join_on(candidates.flat_map(repeats), "id", how="anti").write_json(output)
    return p
