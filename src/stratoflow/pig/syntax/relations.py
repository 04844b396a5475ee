"""The grammar of the operators that make relations."""

from collections.abc import Callable
from typing import Literal

from stratoflow.pig.errors import PigError, Position, suggest
from stratoflow.pig.syntax import ast, clauses, expressions
from stratoflow.pig.syntax.cursor import Cursor
from stratoflow.pig.syntax.lexer import unescape
from stratoflow.pig.syntax.schemas import as_clause

_GROUP_STRATEGIES = {name: name for name in ("collected", "merge", "regular")}
_JOIN_STRATEGIES = {
    **{name: name for name in ("replicated", "skewed", "merge", "merge-sparse", "bloom", "hash")},
    "repl": "replicated",
    "default": "hash",
}
_OUTER_JOINS: dict[str, Literal["left", "right", "full"]] = {"LEFT": "left", "RIGHT": "right", "FULL": "full"}


def operator(cursor: Cursor) -> ast.Operator:
    at = cursor.here()
    if not cursor.sees(OPERATORS):
        cursor.fail("an operator such as LOAD, FILTER or FOREACH")
    return OPERATORS[cursor.advance().key](cursor, at)


def parallel(cursor: Cursor) -> int | None:
    return cursor.whole_number() if cursor.accept("PARALLEL") else None


def relation(cursor: Cursor) -> ast.Input:
    at = cursor.here()
    if cursor.accept("@"):
        return ast.Previous(at=at)
    if not cursor.accept("("):
        return ast.Alias(cursor.alias(), at=at)
    cursor.descend()
    inline = ast.Inline(operator(cursor), parallel(cursor), at=at)
    cursor.ascend()
    cursor.expect(")")
    return inline


def store(cursor: Cursor, at: Position) -> ast.Store:
    source = relation(cursor)
    cursor.expect("INTO")
    return ast.Store(source, clauses.path(cursor), clauses.using(cursor), at=at)


def stream_command(cursor: Cursor) -> str:
    return unescape(cursor.advance().text[1:-1])


def _load(cursor: Cursor, at: Position) -> ast.Load:
    load = ast.Load(clauses.path(cursor), clauses.using(cursor), as_clause(cursor), at=at)
    if load.schema and cursor.token.key == "USING":
        cursor.fail("';'", "USING comes before AS.")
    return load


def _filter(cursor: Cursor, at: Position) -> ast.Filter:
    source = relation(cursor)
    cursor.expect("BY")
    return ast.Filter(source, expressions.condition(cursor), at=at)


def _foreach(cursor: Cursor, at: Position) -> ast.Foreach:
    source = relation(cursor)
    if cursor.accept("{"):
        return ast.Foreach(source, *clauses.nested_block(cursor), at=at)
    return ast.Foreach(source, (), clauses.generate(cursor), at=at)


def _group(cursor: Cursor, at: Position) -> ast.Group:
    inputs = cursor.listed(_group_input)
    return ast.Group(inputs, _strategy(cursor, _GROUP_STRATEGIES), _partitioner(cursor), at=at)


def _group_input(cursor: Cursor) -> ast.Keyed:
    source = relation(cursor)
    keys = None
    if cursor.expect("BY", "ALL") == "BY":
        if cursor.token.key == "ALL":
            cursor.fail("a key", "Write ALL without BY.")
        keys = expressions.keys(cursor)
    return ast.Keyed(source, keys, cursor.accept("INNER", "OUTER") == "INNER", at=source.at)


def _join(cursor: Cursor, at: Position) -> ast.Join:
    first = _join_input(cursor)
    side = cursor.accept(*_OUTER_JOINS)
    if side:
        cursor.accept("OUTER")
    cursor.expect(",")
    others = cursor.listed(_join_input)
    if side and others[1:]:
        raise PigError("An outer join takes two relations.", others[1].at, "Join them two at a time.")
    if cursor.token.key in _OUTER_JOINS:
        cursor.fail("';'", "LEFT, RIGHT or FULL goes after the first relation's key, before the comma.")
    strategy = _strategy(cursor, _JOIN_STRATEGIES)
    how: Literal["inner", "left", "right", "full"] = _OUTER_JOINS[side] if side else "inner"
    return ast.Join((first, *others), how, strategy, _partitioner(cursor), at=at)


def _join_input(cursor: Cursor) -> ast.Keyed:
    source = relation(cursor)
    cursor.expect("BY")
    return ast.Keyed(source, expressions.keys(cursor), False, at=source.at)


def _strategy(cursor: Cursor, known: dict[str, str]) -> str | None:
    if not cursor.accept("USING"):
        return None
    at = cursor.here()
    name = cursor.string("a strategy in single quotes")
    if name.lower() not in known:
        remedy = suggest(name, known) or f"Choose from {', '.join(dict.fromkeys(known.values()))}."
        raise PigError(f"There is no strategy '{name}'.", at, remedy)
    return known[name.lower()]


def _partitioner(cursor: Cursor) -> str | None:
    if not cursor.accept("PARTITION"):
        return None
    cursor.expect("BY")
    return expressions.function_name(cursor)


def _cube(cursor: Cursor, at: Position) -> ast.Cube:
    source = relation(cursor)
    cursor.expect("BY")
    return ast.Cube(source, cursor.listed(_dimensions), at=at)


def _dimensions(cursor: Cursor) -> ast.Dimensions:
    at = cursor.here()
    is_cube = cursor.expect("CUBE", "ROLLUP") == "CUBE"
    return ast.Dimensions("cube" if is_cube else "rollup", cursor.bracketed(expressions.argument), at=at)


def _cross(cursor: Cursor, at: Position) -> ast.Cross:
    return ast.Cross(cursor.listed(relation), _partitioner(cursor), at=at)


def _union(cursor: Cursor, at: Position) -> ast.Union:
    on_schema = bool(cursor.accept("ONSCHEMA"))
    return ast.Union(cursor.listed(relation), on_schema, at=at)


def _distinct(cursor: Cursor, at: Position) -> ast.Distinct:
    return ast.Distinct(relation(cursor), _partitioner(cursor), at=at)


def _order(cursor: Cursor, at: Position) -> ast.Order:
    source = relation(cursor)
    cursor.expect("BY")
    return ast.Order(source, clauses.sort_keys(cursor), clauses.using(cursor), at=at)


def _rank(cursor: Cursor, at: Position) -> ast.Rank:
    source = relation(cursor)
    if not cursor.accept("BY"):
        return ast.Rank(source, (), False, at=at)
    return ast.Rank(source, clauses.sort_keys(cursor), bool(cursor.accept("DENSE")), at=at)


def _limit(cursor: Cursor, at: Position) -> ast.Limit:
    return ast.Limit(relation(cursor), expressions.expression(cursor), at=at)


def _sample(cursor: Cursor, at: Position) -> ast.Sample:
    return ast.Sample(relation(cursor), expressions.expression(cursor), at=at)


def _stream(cursor: Cursor, at: Position) -> ast.Stream:
    source = relation(cursor)
    cursor.expect("THROUGH")
    command_at = cursor.here()
    command: ast.StreamCommand | ast.Name
    if cursor.token.kind == "command":
        command = ast.StreamCommand(stream_command(cursor), (), (), (), (), at=command_at)
    else:
        command = ast.Name(cursor.name("a command in backticks, or its name"), at=command_at)
    return ast.Stream(source, command, as_clause(cursor), at=at)


def _native(cursor: Cursor, at: Position) -> ast.Native:
    jar = clauses.path(cursor)
    paths = cursor.bracketed(clauses.path) if cursor.token.key == "(" else ()
    store_at = cursor.here()
    cursor.expect("STORE")
    stored = store(cursor, store_at)
    load_at = cursor.here()
    cursor.expect("LOAD")
    loaded = _load(cursor, load_at)
    arguments = stream_command(cursor) if cursor.token.kind == "command" else None
    return ast.Native(jar, paths, stored, loaded, arguments, at=at)


OPERATORS: dict[str, Callable[[Cursor, Position], ast.Operator]] = {
    "COGROUP": _group,
    "CROSS": _cross,
    "CUBE": _cube,
    "DISTINCT": _distinct,
    "FILTER": _filter,
    "FOREACH": _foreach,
    "GROUP": _group,
    "JOIN": _join,
    "LIMIT": _limit,
    "LOAD": _load,
    "MAPREDUCE": _native,
    "NATIVE": _native,
    "ORDER": _order,
    "RANK": _rank,
    "SAMPLE": _sample,
    "STREAM": _stream,
    "UNION": _union,
}
