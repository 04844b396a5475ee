"""A node, as tasks and jobs see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Node:
    """One process that runs jobs. The one that replaces a dead node is another node, with another id."""

    id: str
    host: str = field(compare=False)
    attributes: Mapping[str, Any] = field(compare=False, repr=False)
    remote: bool = field(compare=False, repr=False)  # not on the driver's machine

    def __str__(self) -> str:
        return f"{self.id} at {self.host}"
