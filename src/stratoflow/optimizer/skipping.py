"""Hands a pure filter to the reader below it, which may then leave out whole folders."""

from dataclasses import replace

from stratoflow.plan.operators import Apply, Filter, Mode, Node, Source
from stratoflow.udf.effects import Effects, effects_of

_LONGEST_CHAIN = 16


def with_skipping(node: Apply) -> Apply:
    """The filter stays, and other pure filters may lie between it and the source."""
    chain: list[Node] = []
    source: Node = node
    while isinstance(source, Filter | Apply) and len(chain) < _LONGEST_CHAIN:
        chain.append(source)
        source = source.input
    if not isinstance(source, Source) or not source.reader.has_folders or not all(map(_only_drops, chain)):
        return node
    assert node.function is not None
    plan: Node = replace(source, reader=source.reader.filtered_by(node.function))
    for each in reversed(chain[1:]):
        plan = each.with_inputs([plan])
    return node.with_inputs([plan])


def _only_drops(node: Node) -> bool:
    if isinstance(node, Filter):
        return not node.predicate.volatile
    if not isinstance(node, Apply) or node.mode is not Mode.FILTER or node.function is None or node.sides:
        return False
    return effects_of(node.function.value, 1) == Effects(pure=True, changes_arguments=False, ends=True)
