"""A plan's description as text."""

from collections.abc import Iterator, Mapping, Sequence

from stratoflow import figures
from stratoflow.plan.description import Actual, EdgeData, Estimates, NodeData, PlanData, StageData, StepData
from stratoflow.plan.steps import Step

Row = tuple[str, ...]


def explain(plan: PlanData) -> str:
    nodes = {node["id"]: node for node in plan["nodes"]}
    by_stage: dict[int | None, list[NodeData]] = {}
    for node in plan["nodes"]:
        by_stage.setdefault(node["stage"], []).append(node)
    lines: list[str] = []
    if not plan["stages"]:
        lines += _table([(x["id"], x["description"], _inputs(x), _steps(x)) for x in plan["nodes"]])
        lines += (line for node in plan["nodes"] for line in _iteration(node))
    for stage in plan["stages"]:
        lines.append(_heading(stage))
        lines += _table(list(_operators(stage, by_stage[stage["number"]], nodes)))
        lines += (line for node in by_stage[stage["number"]] for line in _iteration(node))
    lanes = [
        (_step(each["step"]), each["name"], "sql: lifted" if each["lifted"] else f"python: {each['reason']}")
        for each in plan["functions"]
        if each["lifted"] is not None
    ]
    if lanes:
        lines += ["Functions", *_table(lanes)]
    return "\n".join(lines) or "Nothing to run."


def _iteration(node: NodeData) -> Iterator[str]:
    if (found := node["iteration"]) is None:
        return
    if found["rounds"] is None:
        yield f"  Its step, for at most {figures.counted(found['max_rounds'], 'round')}"
    else:
        yield f"  The first of its {figures.counted(found['rounds'], 'round')}"
    yield from (f"    {line}" for line in explain(found["step"]).splitlines())


def _heading(stage: StageData) -> str:
    lanes = "Python and SQL" if stage["python"] else "SQL"
    text = f"Stage {stage['number']}: {figures.counted(stage['tasks'], 'task')}, {lanes}"
    if (actual := stage["actual"]) is None:
        return text
    spill = figures.size(spilled) if (spilled := actual["spilled_bytes"]) else "nothing"
    return f"{text}; took {actual['seconds']:.2f} s, spilled {spill}"


def _operators(stage: StageData, own: Sequence[NodeData], nodes: Mapping[str, NodeData]) -> Iterator[Row]:
    for node in own:
        for edge in node["predecessors"]:
            if edge["channel"] != "memory":
                yield _input(edge, nodes[edge["id"]]), *_sizes(nodes[edge["id"]]), ""
        if node["kind"] not in ("sink", "store", "exchange"):
            yield node["description"], *_sizes(node), _steps(node)
    yield "-> " + stage["output"], "", "", _steps(own[-1]) if own[-1]["kind"] in ("sink", "store") else ""


def _input(edge: EdgeData, source: NodeData) -> str:
    place = source["description"] if source["stage"] is None else f"stage {source['stage']}"
    shards = {None: "", "cut": ", cut into shards", "copied": ", copied to each shard"}[edge["shards"]]
    return f"from {place} ({edge['ship']}{shards})"


def _inputs(node: NodeData) -> str:
    return "from " * bool(node["predecessors"]) + ", ".join(edge["id"] for edge in node["predecessors"])


def _sizes(node: NodeData) -> tuple[str, str]:
    estimate, actual = _size(node["estimates"]), _size(node["actual"])
    return f"~{estimate}" if estimate else "size unknown", actual and f"actual {actual}"


def _size(size: Estimates | Actual | None) -> str:
    if size is None or size["rows"] is None:
        return ""
    rows = figures.rows(size["rows"])
    return rows if size["bytes"] is None else f"{rows}, {figures.size(size['bytes'])}"


def _steps(node: NodeData) -> str:
    return "; ".join(map(_step, node["steps"]))


def _step(step: StepData) -> str:
    return str(Step(step["name"], step["file"], step["line"]))


def _table(rows: Sequence[Row]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([f"  {cell:{width}}" for cell, width in zip(row, widths, strict=True) if width] for row in rows)
    return ["".join(cells).rstrip() for cells in padded]
