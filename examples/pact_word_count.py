"""Counts words with a Map and a combinable Reduce. With no arguments it counts those of this file."""

import re

from stratoflow import pact


def tokenize(record):
    for word in re.findall(r"\w+", record[0].lower()):
        yield word, 1


@pact.combinable
@pact.constant(0)
def add_up(word, records):
    return word, sum(count for _, count in records)


def count_words(text: str) -> pact.Reduce:
    lines = pact.Source(pact.TextInput(text), name="Lines")
    return pact.Reduce(add_up, pact.Map(tokenize, lines), key=0)


def plan(parallelism: str, text: str, output: str) -> pact.Plan:
    """PARALLELISM subtasks read TEXT, a file, folder or glob. OUTPUT gets lines of a word and its count."""
    sink = pact.Sink(pact.CsvOutput(output, delimiter=" "), count_words(text), name="Counts")
    return pact.Plan(sink, name="Word count", parallelism=int(parallelism))


if __name__ == "__main__":
    for word, count in count_words(__file__).to_collection().sort(lambda pair: (-pair[1], pair[0])).take(10):
        print(f"{count:4} {word}")
