"""The pipeline: where collections come from, and what runs their writes."""

from __future__ import annotations

from types import TracebackType
from typing import Literal, Self

from stratoflow.driver.job import Report
from stratoflow.driver.options import Options
from stratoflow.pipeline.reading import Reading
from stratoflow.pipeline.runner import Runner
from stratoflow.plan.description import PlanData


class Pipeline(Reading):
    """A batch job. Leaving its `with` block without an error runs the pending writes.

    `workers`: by default a job starts in this process and spreads to all cores once that pays; N always
    runs Python functions in N processes; 0 never leaves this process, for pdb.
    `memory`: the job's budget, such as "2GB"; by default half of what the machine or container has.
    `optimize`: if false, nothing is lifted or rewritten and every join is a repartition.
    `partitions`: the number of tasks a stage; by default it follows the data's size and the cores.
    """

    def __init__(
        self,
        workers: int | None = None,
        memory: int | str | None = None,
        *,
        optimize: bool = True,
        partitions: int | None = None,
    ) -> None:
        super().__init__(Runner(Options(workers, memory, partitions, optimize).overridden()))

    def run(self) -> Report:
        """Compute the pending writes and deferred values together. Either all the writes commit or none."""
        return self._runner.run_pending()

    def explain(self, format: Literal["text", "json"] = "text", optimized: bool = True) -> str:
        """The plan that `run` would start with or, with nothing pending, what the last run did.

        With `optimized=False`, the pending steps as they were written.
        """
        return self._runner.explain(None, format, optimized)

    def describe(self, optimized: bool = True) -> PlanData:
        """What `explain` shows, as dicts and lists."""
        return self._runner.describe(None, optimized)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self.run()
            else:
                self._runner.take_sinks()
        finally:
            self._runner.caches.clear()
