"""Walking and rebuilding plans. Nothing here recurses, so a plan may be any number of steps long."""

from collections.abc import Callable, Iterator, Sequence

from stratoflow.plan.operators import Node

Inputs = Callable[[Node], Sequence[Node]]


def walk(roots: Sequence[Node], inputs: Inputs = lambda node: node.inputs) -> Iterator[Node]:
    """Every node once, inputs first."""
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, expanded = pending.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending.extend((each, False) for each in reversed(inputs(node)))


def rebuilt(node: Node, inputs: Sequence[Node]) -> Node:
    return node if tuple(inputs) == node.inputs else node.with_inputs(inputs)


def transform(roots: Sequence[Node], change: Callable[[Node], Node]) -> list[Node]:
    """Apply `change` to every node, inputs first."""
    done: dict[Node, Node] = {}
    for node in walk(roots):
        done[node] = change(rebuilt(node, [done[each] for each in node.inputs]))
    return [done[root] for root in roots]
