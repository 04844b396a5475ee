"""Converting a whole column of bytes at once, when every value is spelt in the plainest way."""

import numpy as np
import pyarrow as pa

from stratoflow.formats.strings import text_bytes

_PROBE = 16


def converted(column: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """Valid UTF-8, decimal integers or finite decimal numbers; None if the column has anything else."""
    if pa.types.is_integer(type_) and (np.frombuffer(text_bytes(column), np.uint8) > ord("9")).any():
        return None  # Arrow would read 0x1F
    try:
        column.slice(0, _PROBE).cast(type_)  # a failing cast goes on to the end, slowly
        values = column.cast(type_)
    except pa.ArrowInvalid:
        return None
    if pa.types.is_floating(type_):
        import pyarrow.compute as pc

        return None if pc.is_finite(values).false_count else values
    return values
