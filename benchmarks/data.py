"""Seeded inputs. Each function makes its file in the given folder, unless it is there, and gives its path."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path

import numpy as np

_VOCABULARY = 120_000
_LATIN = "etaoinshrdlucmfwypvbgkqjxz"
_CYRILLIC = "оеаинтсрвлкмдпуяыьгзбчйхжшюцщэфъё"


def dataset(name: str) -> Callable[[Callable[[np.random.Generator], Iterable[str]]], Callable[[Path], Path]]:
    """Makes a generator of text into a function that writes it to a file."""

    def decorate(generate: Callable[[np.random.Generator], Iterable[str]]) -> Callable[[Path], Path]:
        @wraps(generate)
        def make(folder: Path) -> Path:
            path = folder / name
            if not path.exists():
                unfinished = path.with_suffix(".unfinished")
                with unfinished.open("w", encoding="utf-8") as file:
                    file.writelines(generate(np.random.default_rng(list(name.encode()))))
                unfinished.rename(path)
            return path

        return make

    return decorate


def _prose(random: np.random.Generator, alphabet: str, quotes: str, size: int) -> Iterator[str]:
    """Zipf-distributed words, with capitals, punctuation, and quotes on about one line in three."""
    weights = 1 / np.arange(3, len(alphabet) + 3)
    letters = random.choice(list(alphabet), (2 * _VOCABULARY, 14), p=weights / weights.sum())
    lengths = np.clip(
        np.log2(np.arange(2, 2 * _VOCABULARY + 2)) / 2 + random.integers(0, 4, len(letters)), 1, 14
    )
    words = list(dict.fromkeys("".join(row[: int(n)]) for row, n in zip(letters, lengths, strict=True)))
    forms = ["{}", "{},", "{}.", f"{quotes[0]}{{}}{quotes[1]}"]
    spelt = [[form.format(word) for word in words[:_VOCABULARY]] for form in forms]
    table = np.array([*spelt, [word.capitalize() for word in spelt[0]]], dtype=object)
    zipf = 1 / np.arange(1, _VOCABULARY + 1)
    while size > 0:
        shape = (10_000, 12)
        picked = table[
            random.choice(5, shape, p=[0.76, 0.07, 0.05, 0.03, 0.09]),
            random.choice(_VOCABULARY, shape, p=zipf / zipf.sum()),
        ]
        text = "".join(" ".join(line) + "\n" for line in picked)
        size -= len(text.encode())
        yield text


@dataset("english.txt")
def english(random: np.random.Generator) -> Iterable[str]:
    return _prose(random, _LATIN, "“”", 100_000_000)


@dataset("russian.txt")
def russian(random: np.random.Generator) -> Iterable[str]:
    return _prose(random, _CYRILLIC, "«»", 100_000_000)


@dataset("fifty-lines.txt")
def fifty_lines(random: np.random.Generator) -> Iterable[str]:
    return next(_prose(random, _LATIN, "“”", 1)).splitlines(keepends=True)[:50]


def rows(template: str, *columns: Iterable[object]) -> Iterator[str]:
    listed = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns]
    return map(template.format, *listed)


@dataset("customers.csv")
def customers(random: np.random.Generator) -> Iterator[str]:
    count = 200_000
    yield "id,name,region,active\n"
    active = random.choice(["true", "false"], count, p=[0.8, 0.2])
    yield from rows("{0},Customer {0},region-{1},{2}\n", range(count), random.integers(0, 500, count), active)


@dataset("orders.csv")
def orders(random: np.random.Generator) -> Iterator[str]:
    count = 4_000_000
    yield "id,customer,quantity,price,status\n"
    yield from rows(
        "{},{},{},{:.2f},{}\n",
        range(count),
        random.integers(0, 200_000, count),
        random.integers(1, 20, count),
        random.uniform(1, 500, count),
        random.choice(["open", "paid", "shipped", "returned"], count),
    )


@dataset("clicks.tsv")
def clicks(random: np.random.Generator) -> Iterator[str]:
    count = 4_000_000
    users, times = random.integers(0, 100_000, count), random.integers(1_700_000_000, 1_700_086_400, count)
    return rows("user{}\t{}\t/page/{}\n", users, times, random.zipf(1.5, count) % 5000)


@dataset("wide.tsv")
def wide_rows(random: np.random.Generator) -> Iterator[str]:
    return kilobyte_rows(random, 2_000_000)


def kilobyte_rows(random: np.random.Generator, count: int) -> Iterator[str]:
    """Each starts with a different number."""
    noise = random.bytes(1 << 20).hex()
    starts = random.integers(0, len(noise) - 1000, count).tolist()
    for key, start in zip(random.permutation(count).tolist(), starts, strict=True):
        yield f"{key:07}\t{noise[start : start + 991]}\n"
