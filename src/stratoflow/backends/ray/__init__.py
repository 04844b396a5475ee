"""The backend for a Ray cluster. Get Ray through `connection.connect` before importing the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stratoflow.backends.base import Backend
    from stratoflow.plan.operators import Node


def offers(address: str) -> list[Mapping[str, float]]:
    from stratoflow.backends.ray.connection import connect

    return [node.resources for node in connect(address)]


def open_backend(
    roots: Sequence[Node], tasks_per_node: int | None, most_nodes: int | None, recovery: str | None
) -> Backend:
    from stratoflow.backends.ray.backend import RayBackend

    return RayBackend(roots, tasks_per_node, most_nodes, recovery)
