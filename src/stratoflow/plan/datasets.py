"""Data that a stage has stored, and what is known of how it is laid out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from stratoflow.plan.expressions import Expr
from stratoflow.plan.operators import SortKey
from stratoflow.plan.shapes import Shape

if TYPE_CHECKING:
    from stratoflow.columns.batches import Batch


class Block(NamedTuple):
    """`rows` rows, after the first `skip`, of one Arrow record batch in a file."""

    path: str
    offset: int
    size: int
    shape: Shape
    rows: int
    skip: int = 0


@dataclass(frozen=True)
class Layout:
    """How rows lie over partitions. Keys are as `key_parts` gives them."""

    partitions: int
    hashed: tuple[Expr, ...] = ()  # a row's partition is the hash of these
    order: tuple[SortKey, ...] = ()  # the partitions, end to end, are sorted by these
    fixed: bool = False  # the user asked for this many partitions

    def through(self, find: Callable[[Expr], Expr | None]) -> Layout:
        """What still holds after an operator. `find` says where a value is in its output, if anywhere."""
        hashed = [found for key in self.hashed if (found := find(key)) is not None]
        order = []
        for key in self.order:
            if (found := find(key.value)) is None:
                break
            order.append(SortKey(found, key.descending))
        return replace(
            self, hashed=tuple(hashed) if len(hashed) == len(self.hashed) else (), order=tuple(order)
        )

    def gathers(self, parts: Sequence[Expr]) -> bool:
        """Whether rows that agree on these parts are in one partition."""
        return self.partitions == 1 or (bool(self.hashed) and set(self.hashed) <= set(parts))


@dataclass(frozen=True, eq=False)
class Dataset:
    shape: Shape  # holds every block's rows
    partitions: Sequence[Sequence[Block]]
    layout: Layout
    sample: Sequence[Batch] = ()
    owner: object = field(default=None, repr=False)  # the files last as long as this does

    @cached_property
    def rows(self) -> int:
        return sum(block.rows for blocks in self.partitions for block in blocks)

    @cached_property
    def bytes(self) -> int:
        return sum(block.size for blocks in self.partitions for block in blocks)
