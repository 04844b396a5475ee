"""What the engine asks of a source and of a sink. `formats` has the implementations."""

from __future__ import annotations

import abc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal, Protocol

from stratoflow.immutable import immutable
from stratoflow.plan.shapes import Shape

if TYPE_CHECKING:
    from stratoflow.columns.batches import Batch
    from stratoflow.plan.steps import Captured

Comparison = Literal["==", "<", "<=", ">", ">="]


@immutable
class Condition:
    """A comparison that every wanted row meets. `path` leads through structs to a scalar."""

    path: tuple[int, ...]
    operator: Comparison
    value: Any


@immutable
class Statistics:
    """Estimates for a whole input: `bytes` uncompressed, and a few hundred rows from all over it."""

    rows: float
    bytes: float
    sample: Sequence[Any] = ()
    known: bool = True  # if not, the numbers are only a stand-in, and plans are those safe at any size


UNKNOWN_SIZE = Statistics(1e6, 1e8, known=False)


# Work on one field that a reader may do more cheaply than an expression. A number asks for that item of a
# list. The name of an Arrow type asks for a pair: the field's bytes as that type if they are spelt in the
# plainest way, and otherwise the bytes themselves; the other is None.
Errand = int | str


class Reader(abc.ABC):
    """An input. The driver cuts it into splits; a pickled copy of it reads one split in each task.

    Readers that compare equal give the same rows, and a job scans them once.
    """

    # Whether `batches` makes use of its conditions.
    skips_rows: bool = False
    # Whether `filtered_by` is worth calling.
    has_folders: bool = False

    @property
    @abc.abstractmethod
    def shape(self) -> Shape:
        """The shape of `batches`, or UNKNOWN if there are only `rows`."""

    @abc.abstractmethod
    def describe(self) -> str:
        """A few words for `explain`."""

    @abc.abstractmethod
    def statistics(self) -> Statistics:
        """Cheap at any size, and never an error for malformed data."""

    def witnesses(self) -> Sequence[str]:
        """A few of the files that it reads, by which to tell whether another machine can see them all."""
        return ()

    def version(self) -> object:
        """A value that changes whenever the rows do, for checkpoints; None if there is no telling."""
        return None

    def filtered_by(self, test: Captured) -> Reader:
        """A reader that may leave out the rows for which a pure function is false."""
        return self

    def takes(self, index: int, errand: Errand) -> bool:
        """Whether it would do this for one item of its rows."""
        return False

    def with_errands(self, errands: Sequence[tuple[int, Errand]]) -> Reader:
        """The same rows, with an item added for each of some errands that it takes."""
        raise NotImplementedError

    @abc.abstractmethod
    def splits(self, count: int) -> Sequence[Any]:
        """From 1 to `count` picklable parts of similar size, which in order make up the whole input."""

    def hosts(self, split: Any) -> Sequence[str]:
        """The machines on which a split is cheapest to read."""
        return ()

    @abc.abstractmethod
    def batches(
        self, split: Any, shape: Shape, conditions: Sequence[Condition], threads: int, batch_bytes: int
    ) -> Iterator[Batch]:
        """A split's rows in order, in batches of up to about `batch_bytes`, using up to `threads` threads.

        `shape` is this reader's, with NONE for the struct items that nobody reads (or NONE as a whole).
        Rows that fail `conditions` may be left out. A value that the shape cannot hold raises `Misfit`,
        and the job then reads `rows` instead.
        """

    @abc.abstractmethod
    def rows(self, split: Any) -> Iterator[Any]:
        """A split's rows in order, as Python values."""

    def row_lists(self, splits: Sequence[Any]) -> Iterator[list[Any]] | None:
        """The same, a list at a time, if that is quicker than decoding `batches`."""
        return None


class Records(Protocol):
    """One partition on its way to a sink. Read it once, in whichever form suits."""

    @property
    def shape(self) -> Shape:
        """If it is known, every batch has it."""

    @property
    def threads(self) -> int:
        """How many the writer may use."""

    def batches(self) -> Iterator[Batch]: ...

    def rows(self) -> Iterator[Any]: ...


class Joint(ExitStack):
    """What the sinks of a run share as they commit. Closing it lets other runs at their outputs."""

    def __init__(self, sinks: int) -> None:
        super().__init__()
        self.sinks = sinks
        self.turns: dict[str, Any] = {}  # who took the turn at each location, for a run may append twice
        self.folders: list[str] = []  # the staging folders on file systems, in the order of their commits


class Staging(abc.ABC):
    """An output being written, which nobody sees before `commit`. Tasks get a pickled copy.

    `prepare`, `hold`, `commit` and `confirm` are each called on all the sinks of a run before the next is.
    """

    can_undo = False

    @abc.abstractmethod
    def write(self, partition: int, records: Records) -> Any:
        """Write one partition, in a task, and return a picklable receipt. It may be called again for the
        same partition; only the attempts whose receipts reach `prepare` count."""

    @abc.abstractmethod
    def prepare(self, receipts: Sequence[Any]) -> None:
        """Do all that is slow or can fail."""

    def hold(self, joint: Joint) -> None:
        """Keep other runs from the output until `joint` is closed, and allow for what they have done."""
        return

    @abc.abstractmethod
    def commit(self) -> None:
        """Make the output visible, at once."""

    def still_holds(self) -> bool:
        """False if the run was paused for so long that another may have written the output since `hold`."""
        return True

    def undo(self) -> None:
        """The run failed after `commit` was called, or during it: put the old output back."""
        return

    def confirm(self) -> None:
        """All the sinks have committed, so the old output may go."""
        return

    @abc.abstractmethod
    def close(self) -> None:
        """Remove what is left of the staging place, after a commit or instead of one."""


class Target(abc.ABC):
    """An output."""

    @property
    @abc.abstractmethod
    def location(self) -> str:
        """Where it writes: an absolute path."""

    @property
    @abc.abstractmethod
    def exclusive(self) -> bool:
        """Whether it is an error for one run to write this location twice."""

    @abc.abstractmethod
    def describe(self) -> str:
        """A few words for `explain`."""

    @abc.abstractmethod
    def check(self) -> None:
        """Raise `OutputError` if the output could not be committed as things stand. Changes nothing."""

    @abc.abstractmethod
    def stage(self) -> Staging: ...
