"""The well-known Java methods that scripts reach through Pig's invokers."""

import re
import urllib.parse
from functools import partial

from stratoflow.errors import shorten
from stratoflow.functions.pig import numbers
from stratoflow.functions.pig.support import strict
from stratoflow.functions.pig.types import INTEGERS, REALS, TEXT
from stratoflow.plan.expressions import Function


def _url_decode(text: str, encoding: str = "utf-8") -> str:
    if re.search("%(?![0-9a-fA-F]{2})", text):
        raise ValueError(f"{shorten(text)} has a % that two hexadecimal digits do not follow")
    return urllib.parse.unquote_plus(text, encoding)


def _url_encode(text: str, encoding: str = "utf-8") -> str:
    return urllib.parse.quote_plus(text, "*", encoding, "replace").replace("~", "%7E")


def _parse_integer(bits: int, text: str, radix: int = 10) -> int:
    if re.fullmatch("[+-]?[0-9a-zA-Z]+", text) and all(int(digit, 36) < radix for digit in text.lstrip("+-")):
        value = int(text, radix)
        if numbers.low_bits(value, bits) == value:
            return value
    raise ValueError(f"{shorten(text)} is not a {bits}-bit number in base {radix}")


def _parse_real(single: bool, text: str) -> float:
    if (value := numbers.real_in(text, single)) is None:
        raise ValueError(f"{shorten(text)} is not a number")
    return value


def _unsigned(bits: int, base: str, value: int) -> str:
    return format(value % (1 << bits), base)


URL_DECODE = strict("URLDecoder.decode", TEXT, _url_decode, total=False)
URL_ENCODE = strict("URLEncoder.encode", TEXT, _url_encode, total=False)
REPLACE = strict("String.replace", TEXT, str.replace, "replace({0}, {1}, {2})", "{1} <> ''")


def integer_parser(bits: int) -> Function:
    return strict("parse", INTEGERS, partial(_parse_integer, bits), total=False)


def real_parser(single: bool) -> Function:
    return strict("parse", REALS, partial(_parse_real, single), total=False)


def unsigned_speller(bits: int, base: str) -> Function:
    return strict("toString", TEXT, partial(_unsigned, bits, base))
