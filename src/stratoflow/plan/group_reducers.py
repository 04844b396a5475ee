"""The functions of `Reduce` that take all of a key's values at once."""

import abc
from collections.abc import Iterable
from typing import Any

from stratoflow.plan.expressions import Expr


class GroupReducer(abc.ABC):
    """As a `Reduce`'s `add`, it makes a state of some values; as its `merge`, one state of several."""

    @abc.abstractmethod
    def __call__(self, values: Iterable[Any]) -> Any: ...

    @abc.abstractmethod
    def over_group(self, value: Expr) -> Expr:
        """The same result made of `Reduction`s, given an expression for one value. Raises `Unliftable`."""
