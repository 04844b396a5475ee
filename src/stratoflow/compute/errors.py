"""The errors that only compute tasks have."""

from concurrent.futures import CancelledError

from stratoflow.errors import ResourceError, StratoflowError


class Cancelled(StratoflowError, CancelledError):
    """What was being waited for was cancelled, or its task is over."""


class TimedOut(StratoflowError, TimeoutError):
    """A task, or a wait for an attribute, ran out of time."""


class NodeLost(ResourceError):
    """A node died or became unreachable."""


class Failover(StratoflowError):
    """Raised by a job that wants to run on another node, even if its task is strict."""
