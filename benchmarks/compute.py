"""Times 1,000 trivial compute jobs against bare Ray tasks, on a cluster that is already up.

python -m benchmarks.compute
"""

import argparse
import statistics
import time
from collections.abc import Callable

from stratoflow.compute import Grid
from tests.support.ray_cluster import RayCluster

JOBS = 1000
MOST_RATIO = 3


def seconds(run: Callable[[], list[int]]) -> float:
    began = time.perf_counter()
    values = run()
    elapsed = time.perf_counter() - began
    if values != list(range(1, JOBS + 1)):
        raise SystemExit("a contender gave a wrong result")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compute", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each contender; the median counts")
    runs = parser.parse_args().runs

    def increment(number: int) -> int:
        return number + 1

    with RayCluster(nodes=2) as cluster, Grid(cluster=cluster.address) as on_ray, Grid(nodes=2) as local:
        import ray  # only now, with the cluster's loopback settings in force

        task = ray.remote(increment)
        contenders = {
            "Ray tasks": lambda: ray.get([task.remote(number) for number in range(JOBS)]),
            "on Ray": lambda: on_ray.apply(increment, range(JOBS)),
            "on Ray, a closure each": lambda: on_ray.call([lambda x=x: x + 1 for x in range(JOBS)]),
            "on local nodes": lambda: local.apply(increment, range(JOBS)),
        }
        # In turns, so that all meet the same noise. The first round, which starts Ray's workers, is dropped.
        rounds = [[seconds(run) for run in contenders.values()] for _ in range(runs + 1)][1:]
    peer, *ours = map(statistics.median, zip(*rounds, strict=True))
    for name, own in zip(list(contenders)[1:], ours, strict=True):
        verdict = "met" if own <= MOST_RATIO * peer else "MISSED"
        print(
            f"{f'{JOBS:,} jobs {name}':34} {own:6.2f} s  {'Ray tasks':>14} {peer:6.2f} s  "
            f"{own / peer:.2f}x  target {MOST_RATIO}x: {verdict}"
        )


if __name__ == "__main__":
    main()
