"""What a job may use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    cores: int  # threads for a task that runs alone
    slots: int  # tasks that run Python functions at once
    memory: int  # bytes, for the whole job
    partitions: int | None = None  # forced by the user
    optimize: bool = True
    # How often the job has run out of memory. Each time, data is taken to be larger than estimated.
    shortages: int = 0
