"""Schemas that are given as strings."""

from stratoflow.pig import types as t
from stratoflow.pig.errors import PigError


def schema_in(text: str) -> t.Schema | None:
    from stratoflow.pig.lowering.schemas import schema_of
    from stratoflow.pig.syntax import parse_schema

    try:
        return schema_of(parse_schema(text))
    except PigError as error:
        raise PigError(f"the schema {text!r} is wrong: {error.message}", remedy=error.remedy) from None
