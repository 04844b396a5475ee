"""Which stages of a plan run in this round, and what hangs on each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stratoflow.optimizer.planner import JobGraph
from stratoflow.optimizer.stages import Stage
from stratoflow.plan.hints import Ship
from stratoflow.plan.operators import Sink
from stratoflow.plan.physical import Exchange, Spool


def targets_fed(stage: Stage, job: JobGraph) -> Iterator[int]:
    """The ids of the targets that need a stage."""
    fed = {stage}
    for each in job.stages:
        if each is stage or not fed.isdisjoint(each.producers):
            fed.add(each)
            if isinstance(each.output, Sink):
                yield id(each.output.target)


def is_gathered(stage: Stage) -> bool:
    return isinstance(stage.output, Exchange) and stage.output.ship is Ship.REBALANCE


def runnable(stages: Sequence[Stage]) -> list[Stage]:
    """The spools and sinks that wait for no shape to be learned, with the stages that feed them."""
    waiting: set[Stage] = set()
    for stage in stages:
        if any(
            x in waiting or (isinstance(x.output, Spool) and not x.output.shape.known)
            for x in stage.producers
        ):
            waiting.add(stage)
    needed: set[Stage] = set()
    for stage in reversed(stages):
        if stage in needed or (stage not in waiting and not isinstance(stage.output, Exchange)):
            needed.update([stage, *stage.producers])
    return [stage for stage in stages if stage in needed]
