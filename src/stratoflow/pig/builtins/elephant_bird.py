"""Elephant-bird's functions, by their names within `com.twitter.elephantbird.pig`."""

from stratoflow.functions.pig import libraries
from stratoflow.functions.pig.support import apply
from stratoflow.pig.builtins.signatures import Builder, Invocation
from stratoflow.pig.types import CHARARRAY, MapType, Typed


def _json_to_map(call: Invocation) -> Typed:
    return Typed(MapType(CHARARRAY), apply(libraries.JSON_TO_MAP, call.taking(CHARARRAY)[0].expr), "json")


FUNCTIONS: dict[str, Builder] = {"piggybank.JsonStringToMap": _json_to_map}
