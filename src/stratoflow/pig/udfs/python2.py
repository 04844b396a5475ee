"""Running code that was written for Jython, which is Python 2.

What would change a result silently keeps its old meaning. What cannot run gets the change to make.
"""

import ast
import functools
import math
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

_EXACT = Context(prec=800)  # a double has at most 309 digits before its point
_MOST_DECIMALS = 400

# By what the offending line looks like.
_SYNTAX_CHANGES = {
    r"(^|[:;])\s*print\b\s*[^\s(=]": "Write print(...), with brackets.",
    r"^\s*except\b.*,\s*\w+\s*:": "Write except Error as name.",
    r"(^|:)\s*raise\s+[\w.]+\s*,": "Write raise Error(message).",
    r"(^|:)\s*exec\s+[^\s(]": "Write exec(...), with brackets.",
    r"<>": "Write != for <>.",
    r"\b(\d+|0[xX][\da-fA-F]+)[lL]\b": "Remove the L after the number.",
    r"(?<![\w.])0\d+\b(?![.eE])": "Write an octal number as 0o755, and a decimal one without leading zeros.",
    r"(?i)\bur['\"]": "Write r'...' for ur'...'.",
    r"`.*`": "Write repr(x) for `x`.",
    r"\blambda\s*\(|\bdef\s+\w+\s*\((.*,)?\s*\(": "Take the tuple as one parameter, and then unpack it.",
}
# By what the exception says.
_RUNTIME_CHANGES = {
    r"for >>: '(builtin_)?function": "Write print(..., file=...).",
    r"attribute 'has_key'": "Write key in mapping.",
    r"attribute '(?:iter|view)(items|keys|values)'": r"Write .\1().",
    r"attribute 'next'": "Write next(iterator).",
    r"attribute 'maxint'": "Write sys.maxsize.",
    r"'str' object has no attribute 'decode'": "Remove .decode(): a chararray is text already.",
    r"decoding str is not": "Remove unicode(...): a chararray is text already.",
    r"must be encoded before hashing": "Hash text.encode().",
    r"not \"bytes\"|str to bytes|bytes found|bytes-like object": "Remove .encode(), or .decode() the bytes.",
    r"'(dict_\w+)' object|'dict_\w+' and": "Put list(...) around .keys(), .values() or .items().",
    r"not supported between instances of .*'NoneType'": "Test for None first: it no longer sorts lowest.",
    r"not supported between instances": "Convert both sides to one type before comparing them.",
    r"sort\(\) takes no pos|'cmp' is an invalid|sorted expected 1": "Pass key=functools.cmp_to_key(f).",
    r"module 'string' has no attribute '(letters|\w+case)'": r"Write string.ascii_\1.",
    r"module 'string' has no attribute '(\w+)'": r"Call the method of str: text.\1(...).",
    r"module 'urllib' has no attribute '(\w+)'": r"Import \1 from urllib.parse or urllib.request.",
    r"module 'itertools' has no attribute 'i(\w+)'": r"Write \1, without the i.",
    r"must derive from BaseException": "Write raise Exception(message).",
    r"name '(reload|file|execfile|raw_input|apply)' is not": r"Python 3 has no \1: remove or replace it.",
    r"No module named '(java|javax|org|com)\b": "There is no Java here: use a Python module.",
}
_MOVED_MODULES = {
    "urlparse": "urllib.parse",
    "urllib2": "urllib.request",
    "httplib": "http.client",
    "StringIO": "io",
    "cStringIO": "io",
    "cPickle": "pickle",
    "ConfigParser": "configparser",
    "HTMLParser": "html.parser",
    "htmlentitydefs": "html.entities",
    "Queue": "queue",
    "commands": "subprocess",
    "md5": "hashlib",
    "sha": "hashlib",
    "sets": "the builtin set",
    "simplejson": "json",
}


def change_for(error: BaseException) -> str | None:
    """The change that would let Python 3 run the code, if the error is a known mark of Python 2."""
    if isinstance(error, TabError):
        return "Indent with spaces only."
    if isinstance(error, SyntaxError):
        return next(
            (x for pattern, x in _SYNTAX_CHANGES.items() if re.search(pattern, error.text or "")), None
        )
    if isinstance(error, ImportError) and error.name in _MOVED_MODULES:
        return f"Use {_MOVED_MODULES[error.name]} for {error.name}."
    if isinstance(error, AttributeError | TypeError | NameError | ImportError):
        for pattern, change in _RUNTIME_CHANGES.items():
            if match := re.search(pattern, str(error)):
                return match.expand(change)
    return None


def with_old_meanings(module: ast.Module) -> ast.Module:
    futures = [x for x in module.body if isinstance(x, ast.ImportFrom) and x.module == "__future__"]
    if not any(name.name == "division" for future in futures for name in future.names):
        _OldDivision().visit(module)
    _OldFloatText().visit(module)
    return ast.fix_missing_locations(module)


def _wrapped(helper: str, value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(helper, ast.Load()), [value], []), value)


class _OldFloatText(ast.NodeTransformer):
    """`str(x)`, `"%s" % x` and `"{}".format(x)` gave a float 12 digits."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Name("str" | "unicode") | ast.Attribute(ast.Constant(str()), "format"):
                node.args = [x if isinstance(x, ast.Starred) else _wrapped("__shown__", x) for x in node.args]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Constant(str()), ast.Mod()):
                node.right = _wrapped("__shown__", node.right)
        return node


class _ShownFloat(float):
    def __str__(self) -> str:
        return format(self, ".12")


def _shown(value: Any) -> Any:
    if type(value) is tuple:
        return tuple([_ShownFloat(item) if type(item) is float else item for item in value])
    return _ShownFloat(value) if type(value) is float else value


class _OldDivision(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        return ast.copy_location(
            ast.Call(ast.Name("__divide__", ast.Load()), [node.left, node.right], []), node
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Div):
            node.value = _wrapped("__divisor__", node.value)
        return node


def _divide(left: Any, right: Any) -> Any:
    return left // right if isinstance(left, int) and isinstance(right, int) else left / right


class _Divisor:
    """The right side of `/=`, whose target must be evaluated only once."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __rtruediv__(self, left: Any) -> Any:
        return _divide(left, self._value)


def _round(number: Any, ndigits: int = 0) -> float:
    value = number + 0.0 if isinstance(number, int | float) else number.__float__()
    if not math.isfinite(value):
        return float(value)
    unit = Decimal(1).scaleb(-max(-_MOST_DECIMALS, min(ndigits, _MOST_DECIMALS)))
    return float(Decimal(value).quantize(unit, ROUND_HALF_UP, _EXACT))


def _listed(lazy: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *arguments: list(lazy(*arguments))


def _map(function: Any, *iterables: Any) -> list[Any]:
    return list(map(function, *(map(_shown, each) if function is str else each for each in iterables)))


def _filter(keep: Any, items: Any) -> Any:
    kept = filter(keep, items)
    return (
        "".join(kept) if isinstance(items, str) else tuple(kept) if isinstance(items, tuple) else list(kept)
    )


class JavaBytes(bytes):
    """A bytearray as Jython hands it over, which code turns into text with `tostring`."""

    def tostring(self) -> str:
        return self.decode(errors="replace")


BUILTINS: dict[str, Any] = {
    "__divide__": _divide,
    "__divisor__": _Divisor,
    "__shown__": _shown,
    "round": _round,
    "map": _map,
    "zip": _listed(zip),
    "range": _listed(range),
    "filter": _filter,
    "xrange": range,
    "long": int,
    "unicode": str,
    "basestring": str,
    "unichr": chr,
    "reduce": functools.reduce,
    "cmp": lambda left, right: (left > right) - (left < right),
    "StandardError": Exception,
}
