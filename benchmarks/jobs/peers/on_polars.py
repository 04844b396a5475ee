"""The same results from expressions alone, with no Python function."""

import sys

import polars as pl


def word_count(source):
    lines = pl.scan_csv(
        source, has_header=False, separator="\x01", quote_char=None, schema={"line": pl.String}
    )
    words = lines.select(word=pl.col("line").str.to_lowercase().str.split(" ")).explode("word")
    return words.filter(pl.col("word") != "").group_by("word").len()


def sessions(source):
    schema = {"user": pl.String, "time": pl.Int64, "page": pl.String}
    clicks = pl.scan_csv(source, has_header=False, separator="\t", schema=schema)
    return clicks.group_by("user").agg((pl.col("time").sort().diff() > 1800).sum() + 1)


source, output, work = sys.argv[1:]
results = {"word_count": word_count, "sessions": sessions}[work](source)
results.sink_csv(output, separator="\t", include_header=False, quote_style="never")
