"""What users implement: tasks and jobs. The order of the callbacks is in docs/compute.md."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from stratoflow.compute.contexts import JobState
from stratoflow.compute.errors import Failover
from stratoflow.compute.nodes import Node
from stratoflow.errors import StratoflowError


class Job(ABC):
    """A job that holds arguments and can be asked to stop. Any callable with no arguments is a job too."""

    arguments: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    @abstractmethod
    def execute(self) -> Any:
        """Do the work, on a node."""

    def cancel(self) -> None:  # noqa: B027
        """Called on another thread of the node if the job is cancelled while it runs."""


AnyJob = Job | Callable[[], Any]
# A job without a node is placed by the load balancer.
Assignments = Mapping[AnyJob, Node] | Iterable[AnyJob | tuple[AnyJob, Node]]


class Policy(Enum):
    WAIT = auto()  # keep this result, and reduce after the last job
    REDUCE = auto()  # keep this result, cancel the other jobs and reduce now
    FAILOVER = auto()  # drop this result and run its job again on another node


@dataclass(frozen=True, eq=False)
class JobResult:
    """How one attempt at a job ended."""

    value: Any
    error: BaseException | None
    node: Node
    job: AnyJob
    context: JobState
    cancelled: bool
    # What the caller is told if `error` fails the task: it names the job, the node and the lines.
    report: StratoflowError | None = field(repr=False)


class Task(ABC):
    strict = False  # whether an exception other than `Failover` fails the task at once
    keep_results = True  # without it, `result` and `reduce` get empty lists

    @abstractmethod
    def map(self, nodes: list[Node], argument: Any) -> Assignments | None:
        """Give the jobs: a dict from job to node, (job, node) pairs, or jobs for the load balancer."""

    def result(self, result: JobResult, received: Sequence[JobResult]) -> Policy:
        """Decide what follows a result, which is the last of those `received`."""
        if result.error is None or result.cancelled:
            return Policy.WAIT
        if self.strict and not isinstance(result.error, Failover):
            raise result.error
        return Policy.FAILOVER

    @abstractmethod
    def reduce(self, results: list[JobResult]) -> Any:
        """Give the task's value. The results are in the order of their jobs."""


class SplitTask(Task):
    """A task that leaves the choice of nodes to the load balancer."""

    @abstractmethod
    def split(self, node_count: int, argument: Any) -> Iterable[AnyJob] | None:
        """Give the jobs."""

    def map(self, nodes: list[Node], argument: Any) -> Assignments | None:
        return self.split(len(nodes), argument)
