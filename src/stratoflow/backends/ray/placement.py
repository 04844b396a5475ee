"""Where a stage's tasks may run. Ray decides, unless the user limited the nodes or the tasks on each."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from stratoflow.backends.ray.connection import ClusterNode
from stratoflow.plan.resources import Resources

ANYWHERE = ""
# Tasks that wait in Ray's queues are the autoscaler's demand, so many more are sent than can run.
_LEAST_SENT = 1024


class Placement:
    def __init__(self, resources: Resources, most_nodes: int | None, eager: bool) -> None:
        """If not `eager`, tasks are sent only as there is room for them."""
        self.resources = resources
        self.fits = True  # whether any node could run a task
        self._most_nodes, self._eager = most_nodes, eager
        self._rooms: dict[str, int] = {}
        self._sent: Counter[str] = Counter()

    def update(self, nodes: Sequence[ClusterNode]) -> None:
        """`nodes` come in the same order each time, so a job keeps to the same ones."""
        rooms = {node.id: room for node in nodes if (room := self._room_on(node))}
        self.fits = bool(rooms)
        may_grow = self._most_nodes is None or len(rooms) < self._most_nodes
        if rooms and (self.resources.tasks_per_node or not may_grow):
            self._rooms = dict(list(rooms.items())[: self._most_nodes])
        elif self.resources.tasks_per_node or not self._eager:
            self._rooms = {ANYWHERE: max(1, sum(rooms.values()))}
        elif self._most_nodes:
            self._rooms = {ANYWHERE: self._most_nodes * max(rooms.values(), default=1)}
        else:
            self._rooms = {ANYWHERE: max(_LEAST_SENT, 2 * sum(rooms.values()))}

    def _room_on(self, node: ClusterNode) -> int:
        room = min(int(node.resources.get(name, 0) / x) for name, x in self.resources.amounts().items())
        return min(room, self.resources.tasks_per_node or room)

    @property
    def has_room(self) -> bool:
        return any(self._sent[node] < room for node, room in self._rooms.items())

    def take(self) -> str:
        node = min(self._rooms, key=lambda node: self._sent[node] / self._rooms[node])
        self._sent[node] += 1
        return node

    def give_back(self, node: str) -> None:
        self._sent[node] -= 1

    def options(self, node: str) -> dict[str, Any]:
        asked = self.resources
        options = {"num_cpus": asked.cores, "num_gpus": asked.gpus, "resources": dict(asked.custom)}
        # Soft, so that a task can run again elsewhere once its node has died.
        pin = NodeAffinitySchedulingStrategy(node, soft=True) if node else "DEFAULT"
        return options | {"memory": asked.memory or None, "scheduling_strategy": pin}
