"""The one codec between Python values and columns.

`pa.array` changes values silently (`[1, 2.5]` becomes floats, a tuple a list), so exact types are
checked first, a column at a time.
"""

import datetime
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import accumulate, chain, compress, groupby, islice, pairwise, repeat
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any

import pyarrow as pa

from stratoflow import shipping
from stratoflow.columns.layout import column_types, pack, unpack
from stratoflow.errors import ShippingError, shorten
from stratoflow.plan.expressions import Literal
from stratoflow.plan.shapes import (
    ANY,
    NONE,
    Kind,
    ListOf,
    Scalar,
    Shape,
    Struct,
    optional,
    record_fields,
    required,
    same_layout,
)
from stratoflow.plan.steps import Misfit

Encoded = tuple[Shape, list[pa.Array]]
Levels = tuple[Sequence[Any], ...]  # the containers that some values were taken from, outermost first

_KINDS: dict[type, Kind] = {
    bool: Kind.BOOL,
    int: Kind.INT,
    float: Kind.FLOAT,
    str: Kind.STR,
    bytes: Kind.BYTES,
    datetime.date: Kind.DATE,
    datetime.datetime: Kind.DATETIME,
}
_SELF_CONTAINED = {*_KINDS, NoneType, Decimal}
# Past these a value is pickled.
_DEEPEST = 8
_MOST_FIELDS = 4096


class _Cycle(Exception):
    """A value lies inside itself. Columns would unroll it, each level wider than the last."""


def encode(values: Sequence[Any]) -> Encoded:
    """The narrowest shape that gives the values back exactly, and their columns."""
    try:
        return _encode(values, ())
    except _Cycle:
        return ANY, [_pickles(values)]


def _inside(values: Sequence[Any], outer: Levels) -> Levels:
    """The levels above the items of these containers."""
    alike = [level for level in outer if type(level[0]) is type(values[0])]
    if alike and (cls := type(values[0])) is not tuple:
        first = next(filter(None, values), None) if cls in (list, dict) else values[0]
        if any(id(first) in map(id, level) for level in alike):
            raise _Cycle
    return *outer, values


def _distinct(trait: Callable[[Any], Any], values: Sequence[Any]) -> set[Any]:
    """Mostly all are alike, and comparing each with the one before is quicker than hashing it."""
    first_two = [found for found, _ in islice(groupby(values, trait), 2)]
    return set(first_two if len(first_two) < 2 else map(trait, values))


def _encode(values: Sequence[Any], outer: Levels) -> Encoded:
    types = _distinct(type, values)
    nullable = NoneType in types
    types.discard(NoneType)
    if not types:
        return NONE, []
    if len(types) == 1 and len(outer) < _DEEPEST:
        [cls] = types
        if cls in _KINDS:
            encoded = _encode_scalars(values, Scalar(_KINDS[cls], nullable))
        elif nullable:
            encoded = _encode_with_gaps(values, outer)
        elif cls is list:
            encoded = _encode_lists(values, _inside(values, outer))
        else:
            encoded = _encode_structs(values, cls, _inside(values, outer))
        if encoded:
            return encoded
    return ANY, [_pickles(values)]


def _encode_scalars(values: Sequence[Any], shape: Scalar) -> Encoded | None:
    if shape.kind is Kind.DATETIME and any(v is not None and (v.tzinfo or v.fold) for v in values):
        return None
    try:
        return shape, [pa.array(values, column_types(shape)[0])]
    except (OverflowError, UnicodeEncodeError, pa.ArrowCapacityError):  # past 64 bits or 2 GB; a surrogate
        return None


def _encode_with_gaps(values: Sequence[Any], outer: Levels) -> Encoded:
    present = [value is not None for value in values]
    shape, columns = _encode(list(compress(values, present)), outer)
    places = [count - 1 if here else None for count, here in zip(accumulate(present), present, strict=True)]
    indices = pa.array(places, pa.int64())
    columns = [column.take(indices) for column in columns]
    if isinstance(shape, Struct):
        columns.insert(0, pa.array([here or None for here in present], pa.bool_()))
    return optional(shape), columns


def _encode_lists(values: Sequence[list[Any]], outer: Levels) -> Encoded:
    items = list(chain.from_iterable(values))
    shape, columns = _encode(items, outer)
    offsets = pa.array([0, *accumulate(map(len, values))], pa.int32())
    return ListOf(shape), [pa.ListArray.from_arrays(offsets, pack(shape, columns, len(items)))]


def _encode_structs(values: Sequence[Any], cls: type, outer: Levels) -> Encoded | None:
    names: tuple[str, ...] | None
    getters: list[Any]
    if cls is tuple:
        if len(_distinct(len, values)) > 1:
            return None
        names, getters = None, [itemgetter(index) for index in range(len(values[0]))]
    elif cls is dict:
        names = tuple(values[0])
        if len(_distinct(tuple, values)) > 1 or any(type(name) is not str for name in names):
            return None
        getters = [itemgetter(name) for name in names]
    else:
        if (names := record_fields(cls)) is None:
            return None
        if cls.__dictoffset__ and _distinct(tuple, list(map(vars, values))) != {names}:
            return None  # some have attributes besides their fields
        getters = [attrgetter(name) for name in names]
    if len(getters) > _MOST_FIELDS:
        return None
    try:
        fields = [list(map(getter, values)) for getter in getters]
    except AttributeError:  # an empty slot
        return None
    parts = [_encode(field, outer) for field in fields]
    shape = Struct(tuple(shape for shape, _ in parts), names, cls)
    return shape, [column for _, columns in parts for column in columns]


def _pickles(values: Sequence[Any]) -> pa.Array:
    if set(map(type, values)) <= _SELF_CONTAINED - {datetime.datetime}:
        return pa.array([None if value is None else pickle.dumps(value) for value in values], pa.binary())
    try:
        return pa.array(shipping.dumps_each(values), pa.binary())
    except Exception as error:
        culprit = next((value for value in values if not shipping.can_ship(value)), values[0])
        raise ShippingError(f"the value {shorten(culprit)} cannot be pickled: {error}") from None


def _unpickled(pickles: Sequence[bytes | None]) -> list[Any]:
    try:
        return [None if pickled is None else pickle.loads(pickled) for pickled in pickles]
    except Exception as error:
        raise ShippingError(f"a value was pickled but cannot be unpickled: {error!r}") from None


def decode(shape: Shape, columns: Sequence[pa.Array], length: int) -> list[Any]:
    if isinstance(shape, Struct):
        return _decode_structs(shape, columns, length)
    if isinstance(shape, ListOf):
        return _decode_lists(shape, columns[0])
    if shape.kind is Kind.NONE:
        return [None] * length
    values: list[Any] = columns[0].to_pylist()
    if shape.kind is Kind.ANY:
        return _unpickled(values)
    if shape.kind is Kind.WIDE:
        return [None if value is None else int(value) for value in values]
    return values


def _list_items(lists: pa.ListArray) -> tuple[list[int], pa.Array]:
    """Offsets from 0, and the items that they cut up."""
    offsets: list[int] = lists.offsets.to_pylist() if len(lists) else [0]
    first = offsets[0]
    items = lists.values.slice(first, offsets[-1] - first)
    return [offset - first for offset in offsets] if first else offsets, items


def _decode_lists(shape: ListOf, lists: pa.ListArray) -> list[Any]:
    offsets, packed = _list_items(lists)
    items = decode(shape.item, unpack(shape.item, packed), len(packed))
    values = [items[start:end] for start, end in pairwise(offsets)]
    return _with_gaps(values, lists) if lists.null_count else values


def _with_gaps(values: list[Any], presence: pa.Array) -> list[Any]:
    return [v if here else None for v, here in zip(values, presence.is_valid().to_pylist(), strict=True)]


def _decode_structs(shape: Struct, columns: Sequence[pa.Array], length: int) -> list[Any]:
    spans = zip(shape.items, pairwise(shape.offsets), strict=True)
    values = build_structs(shape, [decode(item, columns[a:b], length) for item, (a, b) in spans], length)
    return _with_gaps(values, columns[0]) if shape.nullable and columns[0].null_count else values


def build_structs(shape: Struct, fields: Sequence[Sequence[Any]], length: int) -> list[Any]:
    """Records from their fields. As in unpickling, no constructor runs."""
    tuples = zip(*fields, strict=True) if fields else repeat((), length)
    if shape.names is None:
        return list(tuples)
    if shape.cls is dict:
        return list(map(dict, map(zip, repeat(shape.names), tuples)))
    if issubclass(shape.cls, tuple):
        return list(map(tuple.__new__, repeat(shape.cls), tuples))
    records: list[Any] = list(map(object.__new__, repeat(shape.cls, length)))
    for name, field in zip(shape.names, fields, strict=True):
        deque(map(object.__setattr__, records, repeat(name), field), maxlen=0)
    return records


def convert(source: Shape, target: Shape, columns: Sequence[pa.Array], length: int) -> list[pa.Array]:
    """The same values in the columns of another shape, or `Misfit`. A target of NONE drops them."""
    if source == target:
        return list(columns)
    if target == NONE:
        return []
    if source == NONE and (target.nullable or not length):
        return [pa.nulls(length, type_) for type_ in column_types(target)]
    if target == ANY:
        return [_pickles(decode(source, columns, length))]
    if source.nullable and not target.nullable and (source == NONE or columns[0].null_count):
        raise Misfit(f"None is not {target}")
    match source, target:
        case Struct(), Struct() if same_layout(source, target):
            return _convert_structs(source, target, columns, length)
        case ListOf(), ListOf():
            offsets, packed = _list_items(columns[0])
            items = convert(source.item, target.item, unpack(source.item, packed), len(packed))
            gaps = columns[0].is_null() if columns[0].null_count else None
            packed = pack(target.item, items, len(packed))
            return [pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), packed, mask=gaps)]
        case Scalar(), Scalar() if source.kind is target.kind:
            return list(columns)
        case Scalar(Kind.INT), Scalar(Kind.WIDE):
            return [columns[0].cast(column_types(target)[0])]
        case Scalar(Kind.ANY | Kind.WIDE), _:
            return _convert_by_value(source, target, decode(source, columns, length))
    raise Misfit(f"{source} is not {target}")


def _convert_by_value(source: Shape, target: Shape, values: list[Any]) -> list[pa.Array]:
    if isinstance(target, Scalar) and target.kind is Kind.WIDE and set(map(type, values)) <= {int, NoneType}:
        return [pa.array(values, column_types(target)[0])]
    found, columns = encode(values)
    if found == ANY:
        raise Misfit(f"{shorten(values[0])} and the values beside it are not all {target}")
    return convert(found, target, columns, len(values))


def _convert_structs(source: Struct, target: Struct, columns: Sequence[pa.Array], length: int) -> list[Any]:
    if source.nullable and columns[0].null_count:
        # The items of an absent struct are NULL whatever their shapes say, so convert the others.
        present = columns[0].is_valid()
        kept = [column.filter(present) for column in columns[1:]]
        converted = convert(required(source), required(target), kept, length - columns[0].null_count)
        flags = present.to_pylist()
        places = [count - 1 if here else None for count, here in zip(accumulate(flags), flags, strict=True)]
        return [columns[0], *(column.take(pa.array(places, pa.int64())) for column in converted)]
    result = [pa.repeat(True, length)] if target.nullable else []
    for old, new, (start, end) in zip(source.items, target.items, pairwise(source.offsets), strict=True):
        result += convert(old, new, columns[start:end], length)
    return result


def literal(value: object) -> Literal:
    return Literal(value, encode([value])[0])
