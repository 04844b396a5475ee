"""Random columns, and files of them that other libraries write and read back."""

import csv
import gzip
import io
import json
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from itertools import pairwise

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.random_functions import VALUES

ANNOTATIONS = {
    "moment": "datetime",
    "ints": "list[int]",
    "strs": "list[str]",
    "mixed": "object",
    "rare": "object",
}
ARROW_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.string(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "moment": pa.timestamp("us"),
    "ints": pa.list_(pa.int64()),
    "strs": pa.list_(pa.string()),
}
AVRO_TYPES = {"int": "long", "float": "double", "str": "string", "bool": "boolean"}


def annotation(type_):
    plain = type_.rstrip("?")
    return ANNOTATIONS.get(plain, plain) + " | None" * (plain != type_)


def column(dice, type_, count, fits):
    """Values that `fits` accepts: perhaps many different ones, perhaps one that is hot, perhaps one odd."""
    plain = type_.rstrip("?")
    every = [value for value in VALUES[plain] + [None] * (plain != type_) if fits(value, type_)]
    pool = [x for x in every if x is None or dice.random() < 0.5] if dice.random() < 0.5 else every[:4]
    pool = pool + [None] * (None in every and dice.random() < 0.7) or every
    if count > 20 and dice.random() < 0.5:
        spread = {
            "int": int,
            "float": lambda number: number / 4,
            "str": lambda number: f"w{number % 7} {number}",
        }
        pool += map(spread[plain], range(dice.choice([20, count]))) if plain in spread else []
    pool += [dice.choice(pool)] * dice.choice([0, 0, 4 * len(pool)])
    values = dice.choices(pool, k=count)
    if count and dice.random() < 0.3:
        values[-1] = dice.choice(every)
    return values


def _encodes(value, type_):
    return value != "\ud800"


def _fits_a_column(value, type_):
    numbers = value if isinstance(value, list) else [value]
    return _encodes(value, type_) and all(-(2**63) <= x < 2**63 for x in numbers if isinstance(x, int))


def _fits_a_cell(value, type_):
    """An empty cell is None, where it can be."""
    return _encodes(value, type_) and not (value == "" and type_ == "str?")


def _fits_a_line(value, type_):
    return (
        _encodes(value, type_) and "\n" not in value and not value.startswith("\ufeff")
    )  # a byte order mark


def _text(dice, rows, types):
    end = dice.choice(["\n", "\r\n"])
    return "".join(row["a"] + end for row in rows).encode()


def _csv(dice, rows, types):
    text, quoting = io.StringIO(), dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end, delimiter, names = (
        dice.choice(["\n", "\r\n"]),
        dice.choice(",,;\t"),
        dice.sample(list(types), len(types)),
    )
    if any("\r" in str(value) for row in rows for value in row.values()):
        end = "\r\n"  # `csv` quotes only the line ends that it writes
    writer = csv.DictWriter(
        text, [*names, "z"], "unused", delimiter=delimiter, lineterminator=end, quoting=quoting
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _json(dice, rows, types):
    escaped = dice.random() < 0.5
    return "".join(json.dumps(row, default=str, ensure_ascii=escaped) + "\n" for row in rows).encode()


def table(rows, types):
    return pa.Table.from_pylist(rows, pa.schema({k: ARROW_TYPES[x.rstrip("?")] for k, x in types.items()}))


def _narrower(dice, data):
    """The same values, in other types where they fit."""
    others = {pa.int64(): [pa.int16(), pa.uint8(), pa.uint64()], pa.string(): [pa.large_string()]}
    others[pa.timestamp("us")] = [pa.timestamp("ns"), pa.timestamp("ms")]
    for index, field in enumerate(data.schema):
        if field.type in others and dice.random() < 0.4:
            with suppress(pa.ArrowInvalid):
                data = data.set_column(index, field.name, data[index].cast(dice.choice(others[field.type])))
    return data


def _parquet(dice, rows, types):
    file, group = io.BytesIO(), dice.choice([None, len(rows) // 4 + 1])
    pq.write_table(
        _narrower(dice, table(rows, types)), file, row_group_size=group, use_dictionary=dice.random() < 0.5
    )
    return file.getvalue()


def _avro(dice, rows, types):
    fields = [{"name": name, "type": ["null", AVRO_TYPES[x.rstrip("?")]]} for name, x in types.items()]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "r", "fields": fields}, rows)
    return file.getvalue()


_SCALARS = ["int", "float", "str", "bool", "date", "moment"]
# The types that a format holds with a schema and without one, which values it holds, and how it is written.
FORMATS = {
    "text": ([], ["str"], _fits_a_line, _text),
    "csv": (_SCALARS, ["str"], _fits_a_cell, _csv),
    "json": (list(ARROW_TYPES), [*AVRO_TYPES, "ints", "strs"], _encodes, _json),
    "parquet": (list(ARROW_TYPES), list(ARROW_TYPES), _fits_a_column, _parquet),
    "avro": (list(AVRO_TYPES), list(AVRO_TYPES), _fits_a_column, _avro),
}


def files_of(dice, format, rows, types):
    """The names and contents of one to three files that hold the rows, which are dicts."""
    cuts = [0, *sorted(dice.randint(0, len(rows)) for _ in range(dice.choice([0, 0, 1, 2]))), len(rows)]
    for number, (start, stop) in enumerate(pairwise(cuts)):
        name = f"{number}.{ {'text': 'txt', 'json': 'jsonl'}.get(format, format) }"
        content = FORMATS[format][3](dice, rows[start:stop], types)
        packed = format in ("text", "csv", "json") and dice.random() < 0.1
        yield (f"{name}.gz", gzip.compress(content, mtime=0)) if packed else (name, content)


def fields_of(row):
    return asdict(row) if is_dataclass(row) else row._asdict() if hasattr(row, "_asdict") else row


def _cells(row):
    values = row.values() if isinstance(row := fields_of(row), dict) else row
    return ["" if value is None else str(value) for value in values]


def _as_json(row):
    return json.loads(json.dumps(fields_of(row), default=lambda value: value.isoformat()))


def _as_record(row):
    row = fields_of(row)
    return row if isinstance(row, dict) else {f"_{index + 1}": value for index, value in enumerate(row)}


def _lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def _records(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


def _avro_records(path):
    return list(fastavro.reader(io.BytesIO(path.read_bytes())))


# How a file is read, and what a row should then have become.
SINKS = {
    "text": (_lines, str),
    "csv": (_records, _cells),
    "json": (lambda path: list(map(json.loads, _lines(path))), _as_json),
    "parquet": (lambda path: pq.ParquetFile(path).read().to_pylist(), _as_record),
    "avro": (_avro_records, _as_record),
}


def sinks_for(rows, types):
    """The formats that can hold these rows."""
    values = [value for row in rows for value in _as_record(row).values()]
    values += [item for value in values if isinstance(value, list) for item in value]
    if "\ud800" in "".join(value for value in values if isinstance(value, str)) or {"mixed", "rare"} & set(
        types
    ):
        return []
    plain = {type_.rstrip("?") for type_ in types}
    fits = all(_fits_a_column(value, "") for value in values)
    possible = {
        "text": True,
        "csv": plain <= set(_SCALARS),
        "json": True,
        "parquet": fits,
        "avro": fits and plain <= set(AVRO_TYPES),
    }
    return [format for format, can in possible.items() if can]
