"""Collections: each method adds a step to the plan and runs nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, overload

from stratoflow.driver.options import MOST_PARTITIONS, check_count
from stratoflow.errors import PlanError, shorten
from stratoflow.functions.sampling import is_sampled
from stratoflow.pipeline import keyed, plumbing
from stratoflow.pipeline.iterating import Iterating
from stratoflow.pipeline.results import Results, applied
from stratoflow.pipeline.runner import Runner
from stratoflow.pipeline.steps import capture, capture_value, step
from stratoflow.pipeline.writing import Writing
from stratoflow.plan import operators as op
from stratoflow.plan.expressions import TRUE, Reducer, Reduction, field, make
from stratoflow.plan.steps import Step

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
W = TypeVar("W")

Strategy = Literal["broadcast", "repartition", "merge"] | None


class Collection(Results[T_co], Writing, Iterating):
    """An immutable, lazily computed sequence of elements."""

    def __init__(self, runner: Runner, node: op.Node) -> None:
        self._runner = runner
        self._node = node

    def _then(self, node: op.Node) -> Collection[Any]:
        return Collection(self._runner, node)

    def _apply(self, name: str, mode: op.Mode, function: object) -> Collection[Any]:
        return self._then(applied(self._node, step(name), mode, function))

    def _node_of(self, where: Step, other: object) -> op.Node:
        if not isinstance(other, Collection):
            raise PlanError(f"{where} needs a collection, not {shorten(other)}; Pipeline.create makes one")
        if other._runner is not self._runner:
            raise PlanError(f"{where} was given a collection of another pipeline")
        return other._node

    def map(self, f: Callable[[T_co], U]) -> Collection[U]:
        return self._apply("map", op.Mode.MAP, f)

    def starmap(self, f: Callable[..., U]) -> Collection[U]:
        """`f(*element)` for each element."""
        return self._apply("starmap", op.Mode.STARMAP, f)

    def flat_map(self, f: Callable[[T_co], Iterable[U]]) -> Collection[U]:
        """Each item of `f(element)`, which must not be a str, bytes or dict."""
        return self._apply("flat_map", op.Mode.FLAT_MAP, f)

    def filter(self, f: Callable[[T_co], object]) -> Collection[T_co]:
        return self._apply("filter", op.Mode.FILTER, f)

    def key_by(self, f: Callable[[T_co], K]) -> Collection[tuple[K, T_co]]:
        """Pairs `(f(element), element)`."""
        return self._apply("key_by", op.Mode.KEY_BY, f)

    def union(self, *others: Collection[U]) -> Collection[T_co | U]:
        """These elements and then the others', duplicates included."""
        where = step("union")
        sides = self._node.inputs if isinstance(self._node, op.Union) else (self._node,)
        return self._then(op.Union((*sides, *(self._node_of(where, x) for x in others)), steps=(where,)))

    def cross(self, other: Collection[U]) -> Collection[tuple[T_co, U]]:
        """Every pair of an element of each."""
        where = step("cross")
        return self._then(op.Cross(self._node, self._node_of(where, other), steps=(where,)))

    def distinct(self, key: Callable[[T_co], object] | None = None) -> Collection[T_co]:
        """One of each set of equal elements, or of elements with equal keys."""
        where = step("distinct")
        if key is None:
            keys = op.Aggregate(self._node, self._node.row, steps=(where,))
            return self._then(op.Project(keys, field(keys.row, 0)))
        pairs = applied(self._node, where, op.Mode.KEY_BY, key)
        first = Reduction(Reducer.FIRST, field(pairs.row, 1))
        chosen = op.Aggregate(pairs, field(pairs.row, 0), (first,), steps=(where,))
        return self._then(op.Project(chosen, field(chosen.row, 1, 0)))

    def frequencies(self) -> Collection[tuple[T_co, int]]:
        """Each different element, and how often it occurs."""
        count = Reduction(Reducer.COUNT, TRUE)
        counts = op.Aggregate(self._node, self._node.row, (count,), steps=(step("frequencies"),))
        return self._then(op.Project(counts, make(field(counts.row, 0), field(counts.row, 1, 0))))

    def sort(self, key: Callable[[T_co], object] | None = None, reverse: bool = False) -> Collection[T_co]:
        """As `sorted`: ties keep their order."""
        where = step("sort")
        if key is None:
            keys = (op.SortKey(self._node.row, reverse),)
            return self._then(op.Sort(self._node, keys, strict=True, steps=(where,)))
        pairs = applied(self._node, where, op.Mode.KEY_BY, key)
        ordered = op.Sort(pairs, (op.SortKey(field(pairs.row, 0), reverse),), strict=True, steps=(where,))
        return self._then(op.Project(ordered, field(ordered.row, 1)))

    def sample(self, fraction: float, seed: int | str | None = None) -> Collection[T_co]:
        """Each element with this probability. The same ones every time, and in every run given a seed."""
        where = step("sample")
        if not isinstance(fraction, int | float) or not 0 <= fraction <= 1:
            raise PlanError(f"{where} needs a fraction from 0 to 1, not {fraction!r}")
        numbered = op.Number(self._node, steps=(where,))
        chosen = is_sampled(field(numbered.row, 1), fraction, os.urandom(16) if seed is None else seed)
        return self._then(op.Project(op.Filter(numbered, chosen, steps=(where,)), field(numbered.row, 0)))

    def shard(self, n: int) -> Collection[T_co]:
        """The same elements in the same order, spread evenly over `n` partitions, and so `n` part files."""
        check_count("n", n, 1, MOST_PARTITIONS)
        return self._then(op.Shard(self._node, n, steps=(step("shard"),)))

    def cache(self) -> Collection[T_co]:
        """Computed when first needed, and kept on disk until the pipeline's `with` block ends."""
        return self._then(op.Cache(self._node, steps=(step("cache"),)))

    def keys(self: Collection[tuple[K, object]]) -> Collection[K]:
        where = step("keys")
        return self._then(applied(keyed.pairs(self._node, where), where, op.Mode.MAP, plumbing.key_of))

    def values(self: Collection[tuple[object, V]]) -> Collection[V]:
        where = step("values")
        return self._then(applied(keyed.pairs(self._node, where), where, op.Mode.MAP, plumbing.value_of))

    def map_values(self: Collection[tuple[K, V]], f: Callable[[V], W]) -> Collection[tuple[K, W]]:
        return self._apply("map_values", op.Mode.MAP_VALUES, f)

    def group_by_key(
        self: Collection[tuple[K, V]], sort_by: Callable[[V], object] | None = None
    ) -> Grouped[K, V]:
        """Each key with its values, in the order of `sort_by` if that is given."""
        return Grouped(self._runner, keyed.group(self._node, step("group_by_key"), sort_by))

    def reduce_by_key(self: Collection[tuple[K, V]], f: Callable[[V, V], V]) -> Collection[tuple[K, V]]:
        """Each key's values reduced with `f`, which must be associative and commutative."""
        where = step("reduce_by_key")
        return self._then(op.Reduce(keyed.pairs(self._node, where), capture(where, f), steps=(where,)))

    def fold_by_key(
        self: Collection[tuple[K, V]], start: W, add: Callable[[W, V], W], merge: Callable[[W, W], W]
    ) -> Collection[tuple[K, W]]:
        """Each key's values added to its own copy of `start`. `merge` joins the results for two parts."""
        where = step("fold_by_key")
        functions = capture(where, merge), capture(where, add), capture_value(where, start)
        return self._then(op.Reduce(keyed.pairs(self._node, where), *functions, steps=(where,)))

    @overload
    def cogroup(
        self: Collection[tuple[K, V]], other: Collection[tuple[K, W]], /
    ) -> Collection[tuple[K, tuple[list[V], list[W]]]]: ...
    @overload
    def cogroup(
        self: Collection[tuple[K, V]], second: Collection[tuple[K, W]], third: Collection[tuple[K, U]], /
    ) -> Collection[tuple[K, tuple[list[V], list[W], list[U]]]]: ...
    @overload
    def cogroup(
        self: Collection[tuple[K, object]], *others: Collection[tuple[K, object]]
    ) -> Collection[tuple[K, tuple[list[Any], ...]]]: ...
    def cogroup(self, *others: Collection[Any]) -> Collection[Any]:
        """Each key of any of the collections, with its values in each: `(key, (values, values, ...))`."""
        where = step("cogroup")
        return self._then(keyed.cogroup([self._node, *(self._node_of(where, x) for x in others)], where))

    @overload
    def join(
        self: Collection[tuple[K, V]],
        other: Collection[tuple[K, W]],
        how: Literal["inner"] = "inner",
        strategy: Strategy = None,
    ) -> Collection[tuple[K, tuple[V, W]]]: ...
    @overload
    def join(
        self: Collection[tuple[K, V]],
        other: Collection[tuple[K, W]],
        how: Literal["left"],
        strategy: Strategy = None,
    ) -> Collection[tuple[K, tuple[V, W | None]]]: ...
    @overload
    def join(
        self: Collection[tuple[K, V]],
        other: Collection[tuple[K, W]],
        how: Literal["right"],
        strategy: Strategy = None,
    ) -> Collection[tuple[K, tuple[V | None, W]]]: ...
    @overload
    def join(
        self: Collection[tuple[K, V]],
        other: Collection[tuple[K, W]],
        how: Literal["outer"],
        strategy: Strategy = None,
    ) -> Collection[tuple[K, tuple[V | None, W | None]]]: ...
    @overload
    def join(
        self: Collection[tuple[K, V]],
        other: Collection[tuple[K, object]],
        how: Literal["semi", "anti"],
        strategy: Strategy = None,
    ) -> Collection[tuple[K, V]]: ...
    def join(self, other: Collection[Any], how: str = "inner", strategy: Strategy = None) -> Collection[Any]:
        """`(key, (left, right))` for each two pairs with equal keys, and None for a missing side.

        "semi" and "anti" give the left pairs that have, or lack, a match.
        """
        where = step("join")
        return self._then(keyed.join(self._node, self._node_of(where, other), where, how, strategy))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}; collect() or take(n) gives its elements>"


class Grouped(Collection[tuple[K, list[V]]]):
    """Each key with its values. A group too large for memory acts as a list but stays on disk."""

    def flat_map(self, f: Callable[[K, list[V]], Iterable[U]]) -> Collection[U]:  # type: ignore[override]
        """Each item of `f(key, values)`."""
        return self._apply("flat_map", op.Mode.FLAT_STARMAP, f)
