"""Load balancers: which node gets a job that its task did not place, or that must run again."""

from __future__ import annotations

import itertools
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence

from stratoflow.compute.nodes import Node
from stratoflow.compute.tasks import AnyJob

_DEFAULT_WEIGHT = 10

chance = random.Random()  # drawing from the shared generator would disturb a program that seeds it


class Balancer(ABC):
    def for_task(self) -> Balancer:
        """The balancer for one execution."""
        return self

    @abstractmethod
    def pick(self, nodes: Sequence[Node], job: AnyJob) -> Node:
        """One of the nodes, which come oldest first."""


class RoundRobin(Balancer):
    """Takes the nodes in turn, with one cursor for all tasks or, `per_task`, from a random node for each."""

    def __init__(self, per_task: bool = False) -> None:
        self._per_task = per_task
        self._turns = itertools.count()

    def for_task(self) -> Balancer:
        if not self._per_task:
            return self
        own = RoundRobin()
        own._turns = itertools.count(chance.getrandbits(32))
        return own

    def pick(self, nodes: Sequence[Node], job: AnyJob) -> Node:
        return nodes[next(self._turns) % len(nodes)]


class WeightedRandom(Balancer):
    """Draws nodes in proportion to their attribute `weight`."""

    def pick(self, nodes: Sequence[Node], job: AnyJob) -> Node:
        return chance.choices(nodes, [node.attributes.get("weight", _DEFAULT_WEIGHT) for node in nodes])[0]
