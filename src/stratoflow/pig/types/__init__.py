"""Pig's types, and its operators as builders of typed expressions.

    row = Typed(TupleType(schema), node.row)
    older = compare(">", field_of(row, "age"), constant(30, INT))
    Filter(node, predicate(older))

Builders take and give `Typed` values, insert Pig's implicit casts, and raise `PigTypeError` for what Pig
refuses. `stratoflow.functions.pig.types` says how each type lies in columns, and `stratoflow.pig.builtins`
has the functions.
"""

from stratoflow.functions.pig.conversions import from_python
from stratoflow.functions.pig.types import (
    BIGDECIMAL,
    BIGINTEGER,
    BOOLEAN,
    BYTEARRAY,
    CHARARRAY,
    DATETIME,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    NUMBERS,
    BagType,
    DateTime,
    Field,
    MapType,
    Schema,
    Simple,
    TupleType,
    Type,
    kind_name,
    shape_of,
)
from stratoflow.functions.pig.values import to_python
from stratoflow.pig.errors import PigTypeError
from stratoflow.pig.types.casts import as_bytes, as_string, cast, declare, explicit_cast, unify
from stratoflow.pig.types.containers import (
    dereference,
    field_of,
    field_range,
    fields_of,
    lookup,
    make_bag,
    make_map,
    map_bag,
    open_row,
)
from stratoflow.pig.types.declarations import schema_from, schema_from_text, type_from
from stratoflow.pig.types.keys import key_of, keys_of, one_of
from stratoflow.pig.types.operators import (
    and_,
    arithmetic,
    bincond,
    case,
    compare,
    is_in,
    is_null,
    matches,
    negate,
    not_,
    or_,
    predicate,
)
from stratoflow.pig.types.schemas import (
    check_names,
    common_type,
    declared_type,
    describe,
    find_field,
    position_of,
    prefixed,
    union_by_name,
    union_schema,
)
from stratoflow.pig.types.text import storage_line, text_of
from stratoflow.pig.types.typed import NULL, Typed, constant, make_tuple
from stratoflow.pig.types.zones import default_zone, using_zone

__all__ = [
    "BIGDECIMAL",
    "BIGINTEGER",
    "BOOLEAN",
    "BYTEARRAY",
    "CHARARRAY",
    "DATETIME",
    "DOUBLE",
    "FLOAT",
    "INT",
    "LONG",
    "NULL",
    "NUMBERS",
    "BagType",
    "DateTime",
    "Field",
    "MapType",
    "PigTypeError",
    "Schema",
    "Simple",
    "TupleType",
    "Type",
    "Typed",
    "and_",
    "arithmetic",
    "as_bytes",
    "as_string",
    "bincond",
    "case",
    "cast",
    "check_names",
    "common_type",
    "compare",
    "constant",
    "declare",
    "declared_type",
    "default_zone",
    "dereference",
    "describe",
    "explicit_cast",
    "field_of",
    "field_range",
    "fields_of",
    "find_field",
    "from_python",
    "is_in",
    "is_null",
    "key_of",
    "keys_of",
    "kind_name",
    "lookup",
    "make_bag",
    "make_map",
    "make_tuple",
    "map_bag",
    "matches",
    "negate",
    "not_",
    "one_of",
    "open_row",
    "or_",
    "position_of",
    "predicate",
    "prefixed",
    "schema_from",
    "schema_from_text",
    "shape_of",
    "storage_line",
    "text_of",
    "to_python",
    "type_from",
    "unify",
    "union_by_name",
    "union_schema",
    "using_zone",
]
