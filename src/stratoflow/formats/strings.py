"""Columns as text, exactly as `str` would give it, and text columns as lines."""

import numpy as np
import pyarrow as pa

from stratoflow.plan.shapes import Kind, Scalar, Shape

# Up to here plain Python writes a batch sooner than Arrow's kernels load, which also imports pandas.
FEW_ROWS = 2000

_KINDS = (Kind.BOOL, Kind.INT, Kind.WIDE, Kind.FLOAT, Kind.STR, Kind.DATE, Kind.DATETIME)


def has_text_form(shape: Shape) -> bool:
    return isinstance(shape, Scalar) and shape.kind in _KINDS


def as_text(column: pa.Array) -> pa.Array:
    """`str` of each value of a shape that `has_text_form`. NULL stays NULL."""
    import pyarrow.compute as pc

    if column.type == pa.bool_():
        return pc.if_else(column, "True", "False")
    text = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(text, ".000000", "")
    if column.type != pa.float64():
        return text
    # Both print the shortest digits that read back, but they turn to exponents at different sizes.
    size = pc.abs(column)
    usual = pc.or_(pc.and_(pc.greater_equal(size, 1e-4), pc.less(size, 1e10)), pc.equal(size, 0))
    text = pc.binary_join_element_wise(text, pc.if_else(pc.equal(pc.floor(size), size), ".0", ""), "")
    unusual = pc.invert(usual).fill_null(False)
    if not unusual.true_count:
        return text
    return pc.replace_with_mask(text, unusual, pa.array(map(repr, column.filter(unusual).to_pylist())))


def text_bytes(column: pa.Array) -> pa.Buffer:
    """The strings of a column, end to end."""
    _, offsets, data = column.buffers()
    if not len(column) or data is None:
        return pa.py_buffer(b"")
    bounds = np.frombuffer(offsets, np.int32, column.offset + len(column) + 1)
    return data[int(bounds[column.offset]) : int(bounds[-1])]


def as_lines(columns: list[pa.Array], separator: str = "") -> pa.Buffer:
    """A line for each row of text columns that hold no NULL."""
    import pyarrow.compute as pc

    last = pc.binary_join_element_wise(columns[-1], "", "\n")
    return text_bytes(pc.binary_join_element_wise(*columns[:-1], last, separator) if columns[1:] else last)
