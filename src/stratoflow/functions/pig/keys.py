"""Keys for the values whose stored form is not one."""

from functools import cache, partial
from typing import Any

from stratoflow.columns.keys import key_bytes
from stratoflow.functions.pig import values
from stratoflow.functions.pig.support import strict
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


def _first(items: list[Any] | None) -> Any:
    return items[0] if items else None


def _first_of_group(item: e.Expr) -> e.Expr:
    return e.Reduction(e.Reducer.FIRST, item)


@cache
def first(item: Shape) -> e.Function:
    """An item of a list; of a group's, any one."""
    return e.Function(
        "first",
        optional(item),
        _first,
        "{0}[1]" if optional(item).width == item.width else None,
        over_group=_first_of_group,
    )
