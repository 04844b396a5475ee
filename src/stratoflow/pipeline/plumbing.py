"""The small functions that collections use between the user's. They are lifted like any other."""

from typing import Any


def key_of(pair: Any) -> Any:
    return pair[0]


def value_of(pair: Any) -> Any:
    return pair[1]


def nothing(record: Any) -> None:
    return None


def under_one_key(record: Any) -> Any:
    return None, record


def add(left: Any, right: Any) -> Any:
    return left + right


def least(left: Any, right: Any) -> Any:
    return min(left, right)


def greatest(left: Any, right: Any) -> Any:
    return max(left, right)


def groups_together(row: Any) -> Any:
    return row[0], row[1:]
