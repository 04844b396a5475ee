"""ILLUSTRATE: a few rows of every relation on the way to one."""

from collections.abc import Callable, Iterable, Sequence

from stratoflow.pig.lowering import Plans, Relation, Table
from stratoflow.pig.types import as_string, fields_of, text_of
from stratoflow.plan import expressions as e
from stratoflow.plan.operators import Limit, Node, Project

_INPUT_ROWS = 2000
_SHOWN_ROWS = 3
_WIDEST_CELL = 60

Collect = Callable[[Sequence[Node]], Sequence[Iterable[Sequence[str | None]]]]


def illustrate(relation: Relation, collect: Collect) -> str:
    """Runs the script on the first rows of its inputs. `collect` runs nodes, and gives the rows of each."""
    plans, relations = Plans(input_rows=_INPUT_ROWS), relation.upstream()
    results = collect([_cells(plans.table(each), each) for each in relations])
    return "\n\n".join(map(_drawn, relations, results))


def _cells(table: Table, relation: Relation) -> Node:
    first = Table(Limit(table.node, _SHOWN_ROWS), table.schema)
    values = [first.row] if table.schema is None else fields_of(first.row)
    cells = e.make(*(as_string(text_of(value)) for value in values))
    return Project(first.node, e.attribute_to(relation.step, cells))


def _drawn(relation: Relation, rows: Iterable[Sequence[str | None]]) -> str:
    header = ["(no schema)"] if relation.schema is None else [str(field) for field in relation.schema]
    table = [[relation.alias, *map(_cell, header)], *(["", *map(_cell, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in table]
    rule = "-" * len(lines[0])
    empty = f"No row reaches {relation.alias} from the first {_INPUT_ROWS:,} of each input."
    return "\n".join([rule, lines[0], rule, *([*lines[1:], rule] if lines[1:] else [empty])])


def _cell(text: str | None) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in (text or "")[: _WIDEST_CELL + 1])
    return shown if len(shown) <= _WIDEST_CELL else shown[: _WIDEST_CELL - 3] + "..."
