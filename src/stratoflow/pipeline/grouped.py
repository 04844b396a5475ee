"""Collections of keys with their values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from stratoflow.pipeline.collection import Collection
from stratoflow.pipeline.methods import plumbing
from stratoflow.pipeline.runner import Runner
from stratoflow.pipeline.steps import step
from stratoflow.plan.operators import Mode, Node
from stratoflow.runtime.failures import without_engine_frames

if TYPE_CHECKING:
    from stratoflow.aggregators import Aggregator
    from stratoflow.pipeline.rejects import Rejects

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")


@without_engine_frames
class Grouped(Collection[tuple[K, list[V]]]):
    """Each key with its values. A group too large for memory acts as a list but stays on disk."""

    def __init__(self, runner: Runner, node: Node, pairs: Node | None = None) -> None:
        """`pairs` are what was grouped, if no option asks for the groups to be built."""
        super().__init__(runner, node)
        self._pairs = pairs

    def _with_node(self, node: Node) -> Grouped[K, V]:
        return Grouped(self._runner, node)

    def flat_map(  # type: ignore[override]
        self,
        f: Callable[[K, list[V]], Iterable[U]],
        *,
        name: str = "flat_map",
        rejects: Rejects | None = None,
    ) -> Collection[U]:
        """Each item of `f(key, values)`."""
        return self._apply(name, Mode.FLAT_STARMAP, f, rejects)

    def ungroup(self) -> Collection[tuple[K, V]]:
        return self._apply("ungroup", Mode.FLAT_STARMAP, plumbing.pairs_of_group)

    def combine_values(self, aggregator: Aggregator[Any]) -> Collection[tuple[K, Any]]:
        """Each key with the aggregator's result; a pair for each, if it has several.

        It also runs before the shuffle, unless the grouping has options.
        """
        from stratoflow.pipeline.methods import aggregating

        where = step("combine_values")
        if self._pairs is None:
            return self._then(aggregating.of_groups(self._node, where, aggregator))
        return self._then(aggregating.of_pairs(self._pairs, where, aggregator))
