"""Refusals of arguments that make no sense."""

import threading
from types import UnionType

from stratoflow.errors import PlanError, shorten


def check_type(name: str, value: object, kind: type | UnionType, description: str) -> None:
    if not isinstance(value, kind):
        raise PlanError(f"{name} must be {description}, not {shorten(value)}")


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise PlanError(f"{name} must be a whole number, at least {least}, not {shorten(value)}")


def check_seconds(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 < value < threading.TIMEOUT_MAX):
        raise PlanError(f"{name} must be a positive number of seconds, or None, not {shorten(value)}")
