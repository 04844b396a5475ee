"""Aggregates of bigintegers and bigdecimals, which lie in no column that a query could add or compare."""

from collections.abc import Callable
from decimal import Context, Decimal
from functools import partial, reduce
from typing import Any

from stratoflow.columns.keys import key_bytes
from stratoflow.functions.pig import aggregates
from stratoflow.functions.pig.numbers import EXACT, scale_of
from stratoflow.functions.pig.support import strict
from stratoflow.functions.pig.types import INTEGERS, RAW, TEXT
from stratoflow.functions.shared import each
from stratoflow.plan import expressions as e
from stratoflow.plan.expressions import Reducer, Reduction
from stratoflow.plan.shapes import ANY, Struct

# A sum is taken in limbs, half of them after the point. The rare numbers that need more are listed as text.
_LIMBS, _LIMB_DIGITS = 4, 18
_PLACES = _LIMBS * _LIMB_DIGITS // 2
_BASE = 10**_LIMB_DIGITS

Number = int | Decimal


def _taken_apart(number: Number) -> tuple[Any, ...]:
    """Its limbs, its scale and, if it does not fit them, its text."""
    exact = Decimal(number)
    scale = max(0, scale_of(exact))
    if scale > _PLACES or exact.adjusted() >= _PLACES:
        return *[0] * _LIMBS, 0, str(exact)
    rest, limbs = int(exact.scaleb(_PLACES, EXACT)), []
    for _ in range(_LIMBS - 1):
        rest, limb = divmod(rest, _BASE)
        limbs.append(limb)
    return *limbs, rest, scale, None


_TAKEN_APART = strict("limbs", Struct((*[INTEGERS] * (_LIMBS + 1), TEXT), nullable=True), _taken_apart)


def _sum(numbers: list[Number]) -> Decimal:
    return reduce(EXACT.add, numbers, Decimal(0))


def _of_list(finish: Callable[[Decimal, int], Number], numbers: list[Number]) -> Number:
    return finish(_sum(numbers), len(numbers))


def _of_totals(finish: Callable[[Decimal, int], Number], count: int, *totals: Any) -> Number | None:
    if not count:
        return None
    *limbs, scale, listed = totals
    units = sum(limb * _BASE**place for place, limb in enumerate(limbs)) // 10 ** (_PLACES - scale)
    others = map(Decimal, listed.split(",") if listed else ())
    return finish(_sum([Decimal(units).scaleb(-scale, EXACT), *others]), count)


def _over_group(of_totals: e.Function, item: e.Expr) -> e.Expr:
    parts = _TAKEN_APART(item)
    reducers = [*[Reducer.SUM] * _LIMBS, Reducer.MAX, Reducer.JOIN]
    totals = (Reduction(reducer, e.field(parts, index)) for index, reducer in enumerate(reducers))
    return of_totals(Reduction(Reducer.COUNT, e.field(parts, 0)), *totals)


def _summing(name: str, finish: Callable[[Decimal, int], Number]) -> e.Function:
    over_group = partial(_over_group, e.Function(name, ANY, partial(_of_totals, finish)))
    return aggregates.aggregate(name, ANY, partial(_of_list, finish), over_group=over_group)


def _whole_total(total: Decimal, _count: int) -> int:
    return int(total)


def _total(total: Decimal, _count: int) -> Decimal:
    return total


def _mean(total: Decimal, count: int) -> Decimal:
    return Context(prec=34).divide(total, count)


SUM_INTEGERS = _summing("SUM", _whole_total)
SUM_DECIMALS = _summing("SUM", _total)
AVG = _summing("AVG", _mean)


def _sortable(number: Number) -> bytes:
    return b"%b|%b" % (key_bytes(number), str(Decimal(number)).encode())


def _restored(is_whole: bool, sortable: bytes) -> Number:
    number = Decimal(sortable.rpartition(b"|")[2].decode())
    return int(number) if is_whole else number


_SORTABLE = strict("key", RAW, _sortable)


def extreme(reducer: Reducer, numbers: e.Expr, is_whole: bool) -> e.Expr:
    """The least or greatest of a list."""
    restored = strict(reducer.name, ANY, partial(_restored, is_whole))
    return restored(aggregates.extreme(reducer, RAW)(each(numbers, _SORTABLE)))
