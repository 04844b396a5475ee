"""What a job may use."""

from stratoflow.immutable import immutable
from stratoflow.plan.resources import RecoveryPoints


@immutable
class Settings:
    """`cores`, `slots` and `memory` are those of one machine."""

    cores: int  # threads for a task that runs alone
    slots: int  # tasks that run Python functions at once
    memory: int  # bytes, for the whole job
    partitions: int | None = None  # forced by the user
    optimize: bool = True
    # How often the job has run out of memory. Each time, data is taken to be larger than estimated.
    shortages: int = 0
    # On a cluster every stage that can be is cut into at least `width` tasks, which run `slots` to a machine
    # whether or not they hold Python, and rows that are shipped cross the network.
    cluster_nodes: int = 0
    recovery_points: RecoveryPoints = RecoveryPoints.NEVER

    @property
    def on_cluster(self) -> bool:
        return self.cluster_nodes > 0

    @property
    def nodes(self) -> int:
        return self.cluster_nodes or 1

    @property
    def width(self) -> int:
        """The tasks that can run at once."""
        return self.nodes * self.slots
