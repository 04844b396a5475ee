"""From a plan to a job graph: lanes, rules, estimates, strategies by cost, stages."""
