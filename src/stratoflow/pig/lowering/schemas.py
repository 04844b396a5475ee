"""Types and schemas as a script declares them."""

from stratoflow.pig.errors import PigError
from stratoflow.pig.syntax import ast
from stratoflow.pig.types import BYTEARRAY, BagType, Field, MapType, Schema, Simple, TupleType, Type


def schema_of(fields: ast.Schema | None) -> Schema | None:
    """A schema from its syntax tree. One without fields is unknown."""
    names = set()
    for field in fields or ():
        if field.name is not None and field.name in names:
            raise PigError(f"Two fields are named {field.name}.", field.at, "Rename one.")
        names.add(field.name)
    return tuple(Field(field.name, type_of(field.type)) for field in fields or ()) or None


def type_of(declared: ast.Type | None) -> Type:
    match declared:
        case ast.SimpleType(name):
            return Simple(name)
        case ast.TupleType(fields):
            return TupleType(schema_of(fields))
        case ast.BagType(tuple_name, element):
            return BagType(schema_of(element.fields if element else None), tuple_name)
        case ast.MapType(_, value):
            return MapType(type_of(value))
    return BYTEARRAY
