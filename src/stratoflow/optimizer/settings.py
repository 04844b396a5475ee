"""What a job may use."""

from stratoflow.immutable import immutable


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
    # With more than one, every stage that can be is cut into at least `width` tasks, which run `slots` to a
    # machine whether or not they hold Python, and rows that are shipped cross the network.
    nodes: int = 1

    @property
    def on_cluster(self) -> bool:
        return self.nodes > 1

    @property
    def width(self) -> int:
        """The tasks that can run at once."""
        return self.nodes * self.slots
