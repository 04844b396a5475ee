"""Whether a job may run again, and where."""

from collections.abc import Collection, Sequence

from stratoflow.compute.nodes import Node


def refusal(group: Sequence[Node], failed_on: Collection[Node], max_failovers: int) -> str | None:
    """Why it may not, if so."""
    if len(failed_on) > max_failovers:
        return f"it has used up max_failovers={max_failovers}" if max_failovers else "failover is off"
    if all(node in failed_on for node in group):
        return "no other node is left for it"
    return None


def candidates(group: Sequence[Node], failed_on: Collection[Node], used: Collection[Node]) -> list[Node]:
    """The nodes where it has not failed; of those, any that no job of its task has `used`."""
    remaining = [node for node in group if node not in failed_on]
    return [node for node in remaining if node not in used] or remaining
