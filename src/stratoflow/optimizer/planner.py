"""The optimizer, start to finish.

A job is planned in rounds: whenever a stage has shown what shape a Python function gives, what
remains is planned again, with that shape and the actual sizes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stratoflow.optimizer.checks import check_requirements
from stratoflow.optimizer.costs import Cost
from stratoflow.optimizer.estimates import Estimator
from stratoflow.optimizer.lanes import Knowledge, Lane, assign_lanes
from stratoflow.optimizer.rules import RULES
from stratoflow.optimizer.settings import Settings
from stratoflow.optimizer.stages import Stage, cut_stages
from stratoflow.optimizer.strategies import choose_strategies
from stratoflow.plan.datasets import Layout
from stratoflow.plan.operators import Node


@dataclass(frozen=True)
class JobGraph:
    stages: Sequence[Stage]  # each after those it reads
    lanes: Sequence[Lane]
    estimator: Estimator
    settings: Settings
    layouts: Mapping[Node, Layout]
    costs: Mapping[Node, tuple[Cost, Cost]]  # its own, and with its inputs'


def plan_job(roots: Sequence[Node], settings: Settings, knowledge: Knowledge) -> JobGraph:
    """`roots` are sinks, and nodes whose rows are wanted as results."""
    estimator = Estimator(knowledge.statistics)
    plan, lanes = assign_lanes(roots, knowledge, settings.optimize)
    for rule in RULES if settings.optimize else ():
        plan = rule(plan, estimator)
    plan, layouts = choose_strategies(plan, settings, estimator)
    check_requirements(plan, layouts)
    return JobGraph(
        cut_stages(plan, layouts), lanes, estimator, settings, layouts, defaultdict(lambda: (Cost(), Cost()))
    )
