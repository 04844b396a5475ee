"""Types and schemas as a script declares them."""

from stratoflow.functions.pig.types import BYTEARRAY, BagType, Field, MapType, Schema, Simple, TupleType, Type
from stratoflow.pig.syntax import ast, parse_schema
from stratoflow.pig.types.schemas import check_names


def type_from(declared: ast.Type | None) -> Type:
    """No type at all is a bytearray."""
    match declared:
        case None:
            return BYTEARRAY
        case ast.SimpleType():
            return Simple(declared.name)
        case ast.TupleType():
            return TupleType(schema_from(declared.fields) or None)
        case ast.BagType():
            return BagType(
                schema_from(declared.element.fields if declared.element else ()) or None, declared.tuple_name
            )
    return MapType(type_from(declared.value))


def schema_from(declared: ast.Schema) -> Schema:
    schema = tuple(Field(field.name, type_from(field.type)) for field in declared)
    check_names(schema)
    return schema


def schema_from_text(text: str) -> Schema:
    """A schema such as `word:chararray, counts:{(n:int)}`, from a decorator or a loader's argument."""
    return schema_from(parse_schema(text))
