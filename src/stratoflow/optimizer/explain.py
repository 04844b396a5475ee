"""A job graph as text."""

from collections.abc import Iterator

from stratoflow.optimizer.planner import JobGraph
from stratoflow.optimizer.stages import Stage
from stratoflow.plan import operators as op
from stratoflow.plan.graph import walk
from stratoflow.plan.physical import Combine, Exchange, Input, Ship, Spool
from stratoflow.plan.shapes import NONE, Struct

_MOST_NAMES = 8


def explain(job: JobGraph) -> str:
    lines: list[str] = []
    for stage in job.stages:
        tasks = _count(stage.layout.partitions, "task")
        lines.append(f"Stage {stage.number}: {tasks}, {'Python and SQL' if stage.python else 'SQL'}")
        lines += _table(list(_operators(stage, job)))
    if job.lanes:
        lines.append("Functions")
        lanes = [
            (str(x.step), x.function, f"python: {x.unlifted}" if x.unlifted else "sql: lifted")
            for x in job.lanes
        ]
        lines += _table(list(dict.fromkeys(lanes)))
    return "\n".join(lines) or "Nothing to run."


def _operators(stage: Stage, job: JobGraph) -> Iterator[tuple[str, str, str]]:
    for node in walk([stage.root]):
        estimate = job.estimator(stage.originals[node])
        size = f"~{_scaled(estimate.rows, '')} rows, {_scaled(estimate.bytes, ' ')}B"
        steps = "" if isinstance(node, Input) else "; ".join(map(str, dict.fromkeys(node.steps)))
        yield _input(node, stage) if isinstance(node, Input) else describe(node), size, steps
    yield "-> " + describe(stage.output), "", "; ".join(map(str, stage.output.steps))


def _input(node: Input, stage: Stage) -> str:
    edge = stage.edges[node]
    source = f"stage {edge.source.number}" if isinstance(edge.source, Stage) else "stored rows"
    return f"from {source} ({edge.ship.value})"


def describe(node: op.Node) -> str:
    match node:
        case op.Source():
            return f"read {node.reader.describe()}{_pushed_down(node)}"
        case op.Apply():
            return f"python {node.mode.name.lower()}" + (f" {node.function.name}" if node.function else "")
        case Combine():
            return "combiner"
        case op.Aggregate():
            reducers = ", ".join(each.reducer.value for each in node.reductions) or "distinct"
            return f"{'combiner: ' if node.partial else ''}hash aggregate ({reducers})"
        case op.Group():
            kind = "cogroup" if len(node.sides) > 1 else "group"
            return f"{kind} (already sorted)" if node.presorted else f"{kind} by sorting"
        case op.Join(strategy=op.JoinStrategy.MERGE):
            return f"{node.how.value} merge join"
        case op.Join():
            return f"{node.how.value} hash join, build {'left' if node.build_left else 'right'}"
        case op.Cross():
            return f"cross, holding {'left' if node.build_left else 'right'}"
        case op.Sort(limit=int(count)):
            return f"sort, keeping the first {count}"
        case op.Window():
            kept = "" if node.limit is None else f", keeping the first {node.limit} of each key"
            return f"{node.ties.value} by sorting{kept}"
        case op.Attach():
            return "attach a single row"
        case op.Limit():
            return f"limit {node.count}"
        case op.Sink():
            return f"write {node.target.describe()}"
        case Exchange(ship=Ship.HASH | Ship.RANGE):
            return f"{node.ship.value} partition into {_count(node.partitions, 'bucket')}"
        case Exchange():
            return "store and sample keys" if node.keys else "store"
        case Spool():
            return "store" if node.whole or node.shape.known else "store, learn the shape and plan again"
    return type(node).__name__.lower()


def _pushed_down(node: op.Source) -> str:
    whole, text = node.reader.shape, ""
    if not isinstance(whole, Struct) or not isinstance(node.shape, Struct):
        return text
    names = whole.names or [f"${index}" for index in range(len(whole.items))]
    if node.shape != whole:
        read = [name for name, item in zip(names, node.shape.items, strict=True) if item != NONE]
        text += f", columns [{', '.join(read[:_MOST_NAMES])}{', ...' * (len(read) > _MOST_NAMES)}]"
    if node.conditions and node.reader.skips_rows:
        text += ", where " + " and ".join(
            f"{names[c.path[0]]} {c.operator} {c.value!r}" for c in node.conditions
        )
    return text


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _scaled(number: float, gap: str) -> str:
    for prefix in "", "k", "M", "G", "T":
        if number < 999.5 or prefix == "T":
            break
        number /= 1000
    return f"{number:.{int(number < 9.95 and bool(prefix))}f}{gap}{prefix}"


def _table(rows: list[tuple[str, str, str]]) -> list[str]:
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return [f"  {a:{first}}  {b:{second}}  {c}".rstrip() for a, b, c in rows]
