"""Comparing values exactly, and hiding functions from the lifter."""

import dataclasses


def exact(value):
    """A form that is equal only for values of the same types and bits, all the way down."""
    if isinstance(value, dict):
        return type(value).__name__, [(exact(key), exact(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, [exact(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value).__name__, sorted(repr(exact(item)) for item in value)
    if dataclasses.is_dataclass(value):
        return type(value).__name__, exact(dataclasses.astuple(value))
    return type(value).__name__, repr(value)


def bag(values):
    return sorted(repr(exact(value)) for value in values)


def opaque(function):
    """The same function, in a form that cannot be lifted."""

    def hidden(*arguments):
        while True:
            return function(*arguments)

    return hidden


def unchanged(value):
    while True:
        return value
