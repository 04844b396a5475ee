"""Keys for the values whose stored form is not one."""

import pickle
from functools import cache, partial
from typing import Any

from stratoflow.columns.keys import key_bytes
from stratoflow.functions.pig import values
from stratoflow.functions.pig.support import apply, each, strict
from stratoflow.functions.pig.types import RAW, TEXT, Type
from stratoflow.plan import expressions as e
from stratoflow.plan.shapes import Shape, optional


def _general_key(describe: values.Converter, value: Any) -> bytes:
    return key_bytes(values.sort_key(describe(value)))


@cache
def general_key(type_: Type) -> e.Function:
    return strict("key", RAW, partial(_general_key, values.describer(type_)))


def _row_key(row: list[bytes | None]) -> str:
    return f"{len(row):010}" + "".join(["!" if item is None else item.hex().upper() + "." for item in row])


# Shorter rows come first. Both marks sort below the digits, and the one for null lowest.
RAW_ROW_KEY = strict(
    "key",
    TEXT,
    _row_key,
    "lpad(len({0})::VARCHAR, 10, '0') || "
    "coalesce(array_to_string(list_transform({0}, lambda item: coalesce(hex(item) || '.', '!')), ''), '')",
)


def _least(pickles: list[bytes | None]) -> bytes | None:
    return min(filter(None, pickles), default=None)


_PICKLE = strict("pickle", RAW, pickle.dumps)
_LEAST = e.Function("one of", RAW, _least, over_group=partial(e.Reduction, e.Reducer.MIN))


@cache
def _unpickle(shape: Shape) -> e.Function:
    return strict("unpickle", optional(shape), pickle.loads)


def one_of(items: e.Expr) -> e.Expr:
    """Some item of a list that is not null, in a way that a group can find without being built."""
    return apply(_unpickle(e.item_shape(items.shape)), _LEAST(each(items, _PICKLE)))
