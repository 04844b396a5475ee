"""The join that needs no hash table: both sides grouped by key, and each pair of groups crossed."""

from collections.abc import Callable, Iterator
from typing import Any

from stratoflow.columns.batches import Batch
from stratoflow.plan.operators import Group, How, Join, Node
from stratoflow.runtime.context import TaskContext
from stratoflow.runtime.groups import Grouping


def merge_join(context: TaskContext, node: Join, read: Callable[[Node], Iterator[Batch]]) -> Iterator[Any]:
    keys, values = (node.left_key, node.right_key), (node.left.row, node.right.row)
    for key, lefts, rights in Grouping(
        context, Group(node.inputs, keys, values, steps=node.steps), read
    ).rows():
        matched = bool(lefts and rights) and (node.nulls_match or not _holds_none(key))
        if node.how.only_left:
            if matched == (node.how is How.SEMI):
                yield from ((left, None) for left in lefts)
        elif not matched:
            yield from ((left, None) for left in lefts if node.how.pads_right)
            yield from ((None, right) for right in rights if node.how.pads_left)
        elif len(lefts) >= len(rights):  # the smaller group is the one that is read again and again
            yield from ((left, right) for left in lefts for right in rights)
        else:
            yield from ((left, right) for right in rights for left in lefts)


def _holds_none(key: object) -> bool:
    return key is None or (isinstance(key, tuple) and any(map(_holds_none, key)))
