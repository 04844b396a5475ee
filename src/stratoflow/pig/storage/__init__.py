"""Pig's loaders and storers, as builders of plan nodes.

    loader = find_loader("PigStorage", [",", "-tagFile"])      # `find_loader()` is the default, with tabs
    schema = loader.schema("logs/{2024,2025}", declared)       # when checking: a Schema, or None
    node = loader.load("logs/{2024,2025}", schema, step)       # when the rows are needed

    storer = find_storer("JsonStorage")
    storer.check("out", schema)                                # when checking
    sink = storer.store(node, schema, "out", step)             # for `run_job`

A node's row is a value of `TupleType(schema)`, so `Typed(TupleType(schema), node.row)`: a struct, or without
a schema an open row. Read its shape from the node: a bytearray is BYTES from text, and ANY from BinStorage.

Arguments are the script's strings, with their escapes already replaced. A location is what the script says,
after any mapping of prefixes, and is relative to the working folder at the time of the call. Mistakes raise a
`PigError` with no position, which the caller adds; `UnknownClass` is the one for a name that is not known.

`schema` reads no rows and accepts a missing path. For a location that an earlier STORE has yet to write, pass
`written=storer.stored_schema(its_schema)`. `load` raises `InputError` for a missing path, so call it after
that STORE has run; `overlaps(load_location, store_location)` tells whether it must wait. `matches(location)`
expands a glob for the file commands. An existing output is refused by `sink.target.check()`, which `run_job`
calls.

For STREAM, `find_stream_format("PigStreaming", [","])` gives an object whose `line(row)` is an expression for
a row's text, without the line end, and whose `parse(line, schema)` is the `Typed` row that a line holds.

`python_loader(cls, arguments)` and `python_storer(cls, arguments)` wrap a user's class that stands in for a
Java one; `stand_ins` describes it.
"""

from stratoflow.pig.storage.base import Loader, Storer
from stratoflow.pig.storage.locations import exists, matches, overlaps
from stratoflow.pig.storage.registry import (
    UnknownClass,
    find_loader,
    find_storer,
    find_stream_format,
    is_storage_class,
)
from stratoflow.pig.storage.stand_ins import python_loader, python_storer

__all__ = [
    "Loader",
    "Storer",
    "UnknownClass",
    "exists",
    "find_loader",
    "find_storer",
    "find_stream_format",
    "is_storage_class",
    "matches",
    "overlaps",
    "python_loader",
    "python_storer",
]
