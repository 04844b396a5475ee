"""The errors that users see."""

import reprlib
from typing import Any, NamedTuple

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 120
_SHORT.maxtuple = _SHORT.maxlist = _SHORT.maxdict = 8
_SHORT.maxlevel = 3
_LONGEST_RECORD = 300


class StratoflowError(Exception):
    """The base of every error that stratoflow raises."""


class PlanError(StratoflowError):
    """The job is put together wrongly."""


class InputError(StratoflowError):
    """An input is missing or malformed."""


class OutputError(StratoflowError):
    """An output cannot be written."""


class FunctionError(StratoflowError):
    """A step failed on a record. What the user's function raised is the `__cause__`."""


class RejectsError(StratoflowError):
    """A step or a reader rejected more records than its ceiling allows."""


class CancelledError(StratoflowError):
    """The run was cancelled."""


class ShippingError(StratoflowError):
    """A function or value cannot be sent to another process."""


class EmptyError(StratoflowError, ValueError):
    """The least or greatest element of an empty collection was asked for."""


class ResourceError(StratoflowError):
    """The job ran out of memory, disk or workers."""


class ClusterError(StratoflowError):
    """The cluster cannot be reached, or cannot run this job as it is set up."""


class DataLost(ClusterError):
    """Stored rows went with a node, and could not be made again just as they were."""


class Reject(NamedTuple):
    """A record that a step or a reader failed on."""

    record: Any
    error: str
    place: str  # the step, or the file and line


def shorten(record: object) -> str:
    """A record as it appears in a message."""
    try:
        text = _SHORT.repr(record)
    except ValueError:  # an integer with more digits than Python will print
        return f"<a very large {type(record).__name__}>"
    return text if len(text) <= _LONGEST_RECORD else text[:_LONGEST_RECORD] + "..."


def printable(text: str) -> str:
    """With escapes for the characters that a terminal would obey, or XML refuse."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
