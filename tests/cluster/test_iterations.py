"""Iterations where blocks are objects in the cluster's store."""

import stratoflow as sf
from stratoflow.driver import buckets, solution_set
from tests.iterations.support import collect_and_report, components, components_by_loop


def test_a_bulk_iteration_with_aggregates_and_a_test(on_cluster):
    def count_up(n):
        sf.accumulator("rows", sf.Total).add(1)
        return n + sf.superstep().aggregates.get("rows", 0)

    def until(old, new):
        return new.max().get() > 10

    numbers = on_cluster().create(range(4)).iterate(lambda rows: rows.map(count_up), 9, until)
    assert numbers.collect() == [8, 9, 10, 11]


def test_a_delta_iteration_that_reads_by_the_bucket(on_cluster, monkeypatch):
    monkeypatch.setattr(solution_set, "SMALL_BYTES", 0)
    for name, value in ("LEAST_BYTES", 0), ("BUCKET_BYTES", 256), ("SCANS_FIRST", 0):
        monkeypatch.setattr(buckets, name, value)
    edges = [(n, n + 1) for n in range(5)] + [(n, n + 1) for n in range(100, 1100, 2)]
    p = on_cluster()
    pairs, report = collect_and_report(p, components(p, edges))
    assert dict(pairs) == components_by_loop(edges, 8)[0]
    rounds = report.iterations[0].rounds
    assert rounds[-1].rows_read < rounds[0].rows_read / 5
