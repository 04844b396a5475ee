"""Counts words. With no arguments it shows the commonest words of Python's own language reference."""

import tempfile
from pathlib import Path

import stratoflow as sf


def count_words(lines: sf.Collection[str]) -> sf.Collection[tuple[str, int]]:
    words = lines.flat_map(lambda line: line.lower().split())
    return words.map(lambda word: word.strip(".,;:!?()[]*\"'“”‘’")).filter(str.isalpha).frequencies()


def plan(text: str, output: str) -> sf.Pipeline:
    """TEXT is a file, folder or glob. OUTPUT gets a row of word and count for each word."""
    pipeline = sf.Pipeline()
    count_words(pipeline.read_text(text)).write_csv(output)
    return pipeline


def demonstrate() -> None:
    from pydoc_data.topics import topics

    with tempfile.TemporaryDirectory() as folder:
        reference = Path(folder, "reference.txt")
        reference.write_text("\n".join(topics.values()), encoding="utf-8")
        counts = count_words(sf.Pipeline().read_text(reference))
        for word, count in counts.sort(lambda pair: (-pair[1], pair[0])).take(15):
            print(f"{count:6} {word}")


if __name__ == "__main__":
    demonstrate()
