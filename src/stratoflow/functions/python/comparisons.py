"""Comparisons, and looking a value up among constants."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from stratoflow.functions.python.basics import fail, quoted, within
from stratoflow.plan.expressions import Call, Expr, Function
from stratoflow.plan.shapes import BOOL, INT, optional

_DEFINITIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# To DuckDB, NaN equals itself and is greater than any other float.
_NAN_CLAUSES = {
    "==": "AND NOT isnan({0})",
    "!=": "OR isnan({0})",
    "<": "AND NOT isnan({1})",
    "<=": "AND NOT isnan({1})",
    ">": "AND NOT isnan({0})",
    ">=": "AND NOT isnan({0})",
}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

# Of two scalars of one kind that is not FLOAT.
COMPARE = {
    symbol: Function(symbol, BOOL, definition, f"{{0}} {symbol} {{1}}")
    for symbol, definition in _DEFINITIONS.items()
}
COMPARE_FLOATS = {
    symbol: Function(symbol, BOOL, definition, f"{{0}} {symbol} {{1}} {_NAN_CLAUSES[symbol]}")
    for symbol, definition in _DEFINITIONS.items()
}
COMPARE_INT_WITH_FLOAT = {
    symbol: Function(symbol, BOOL, floats.definition, floats.sql, within("{0}", 53))
    for symbol, floats in COMPARE_FLOATS.items()
}
# Of two scalars or lists of one shape that holds no floats. Either may be None.
EQUAL_OR_BOTH_NONE = Function("==", BOOL, operator.eq, "{0} IS NOT DISTINCT FROM {1}")
NOT = Function("not", BOOL, operator.not_, "NOT {0}")


def _same_floats(left: float, right: float) -> bool:
    return fail() if left != left and right != right else left == right


# Inside a container, a NaN equals the very same object, and columns do not know which object it was.
SAME_FLOATS = Function("==", BOOL, _same_floats, "{0} = {1}", "NOT (isnan({0}) AND isnan({1}))", total=False)


def as_comparison(expr: Expr) -> tuple[Expr, str, Expr] | None:
    """The left side, the symbol and the right side, if this is one of Python's six comparisons."""
    if isinstance(expr, Call) and _DEFINITIONS.get(expr.function.name) is expr.function.definition:
        return expr.arguments[0], expr.function.name, expr.arguments[1]
    return None


def position_among(keys: list[str] | list[int]) -> Function:
    """Where a value, which may be None, is among distinct keys of its own type; None if it is not there."""
    # A cast to an ENUM is a hash lookup. DuckDB would turn a long IN list into a join, which loses order.
    members = ", ".join(quoted(str(key)) for key in keys)
    sql = f"enum_code(try_cast({{0}}::VARCHAR AS ENUM({members})))"
    positions = {key: position for position, key in enumerate(keys)}
    return Function("position", optional(INT), partial(dict.get, positions), sql)
