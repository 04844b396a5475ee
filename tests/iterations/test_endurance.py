"""What an iteration keeps between rounds, what it lets go of, and what it survives."""

import gc
import os
import signal
import tempfile
import tracemalloc
from operator import add
from pathlib import Path

import stratoflow as sf
from stratoflow.backends.local import LocalBackend
from stratoflow.runtime.failures import OutOfMemory
from tests.iterations.support import collect_and_report, components, components_by_loop


def test_200_rounds_take_one_plan_and_level_disk_memory_and_work(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    p, rounds, usage = sf.Pipeline(), iter(range(1, 200)), {}

    def measure(aggregates):
        if (number := next(rounds)) == 150:
            tracemalloc.start()
        if number in (20, 160, 199):
            files = len(list(tmp_path.rglob("*")))  # before collecting: they must not wait for that
            gc.collect()
            usage[number] = files, tracemalloc.get_traced_memory()[0]

    numbers = p.create(range(1000)).iterate(lambda rows: rows.map(lambda n: n + 1), 200, converged=measure)
    try:
        found, report = collect_and_report(p, numbers)
    finally:
        tracemalloc.stop()
    assert found == list(range(200, 1200))
    assert usage[20][0] == usage[199][0]
    assert usage[199][1] - usage[160][1] < 40 * 2000
    [iteration] = report.iterations
    assert iteration.plans == 1
    assert [(each.stages, each.rows_read) for each in iteration.rounds] == [(1, 1000)] * 200


def test_a_delta_iteration_leaves_no_files_behind_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    p, files = sf.Pipeline(workers=0, partitions=2), []

    def step(solution, workset):
        delta = workset.join(solution).map_values(sum).reduce_by_key(add)
        return delta, workset.map(lambda pair: (pair[0] + 1, 1))

    def measure(aggregates):
        files.append(sum(path.is_file() for path in tmp_path.rglob("*")))

    zeros = p.create([(n, 0) for n in range(20_000)])
    assert zeros.iterate_delta(p.create([(0, 1)]), step, 20, converged=measure).values().sum().get() == 20
    assert max(files[10:]) <= max(files[:10])


def test_a_step_is_planned_again_only_as_sizes_change_by_orders_of_magnitude():
    p = sf.Pipeline()
    rows, report = collect_and_report(p, p.create(range(256)).iterate(lambda rows: rows.union(rows), 11))
    assert len(rows) == 256 * 2**11
    assert 2 <= report.iterations[0].plans <= 3


def test_an_invariant_is_partitioned_once():
    p = sf.Pipeline(workers=0, partitions=3)
    links = p.create([(n, (n + 1) % 3000) for n in range(3000)])

    def step(tokens):
        return tokens.join(links, strategy="repartition").values().starmap(lambda name, to: (to, name))

    rows, report = collect_and_report(p, p.create([(0, "token")]).iterate(step, 6))
    assert rows == [(6, "token")]
    first, *later = (each.rows_written for each in report.iterations[0].rounds)
    assert first > 3000
    assert max(later) < 10


def test_the_same_workers_run_every_round_and_its_test():
    def note(pids):
        return pids | {os.getpid()}

    def until(old, new):
        seen.update(*new.map(note).collect())

    seen = set()
    start = sf.Pipeline(workers=2).create([frozenset()] * 8)
    seen.update(*start.iterate(lambda rows: rows.map(note), 5, until).collect())
    assert len(seen) == 2
    assert os.getpid() not in seen


def test_a_worker_killed_in_a_late_round_changes_neither_result_nor_counts(tmp_path):
    marker, edges = tmp_path / "killed", [(n, n + 1) for n in range(5)]

    def offer(row):
        sf.increment("calls", "offer")
        if sf.superstep().number == 3 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return row[1][1], row[1][0]

    p = sf.Pipeline(workers=2)
    pairs, report = collect_and_report(p, components(p, edges, offer=offer))
    assert marker.exists()
    assert (dict(pairs), report.counters["calls", "offer"]) == components_by_loop(edges, 10)


def test_a_shortage_in_one_round_adds_buckets_to_the_rest_and_counts_once(monkeypatch):
    run, widths, edges = LocalBackend.run, [], [(n, n + 1) for n in range(4)]

    def short_once(self, tasks, *arguments):
        results = run(self, tasks, *arguments)
        number = tasks[0].superstep and tasks[0].superstep.number
        if number == 2 and not widths and any(each.tally.counts for each in results):
            widths.append(1)
            raise OutOfMemory("no room")
        widths.extend([len(tasks)] * (number == 4))
        return results

    def offer(row):
        sf.increment("calls", "offer")
        return row[1][1], row[1][0]

    monkeypatch.setattr(LocalBackend, "run", short_once)
    p = sf.Pipeline(workers=0)
    pairs, report = collect_and_report(p, components(p, edges, offer=offer))
    assert (dict(pairs), report.counters["calls", "offer"]) == components_by_loop(edges, 10)
    assert max(widths) >= 8


def test_a_misfit_in_a_late_round_calls_no_other_function_again():
    def step(numbers):
        counted = numbers.map(lambda n: sf.increment("calls", "before") or n)
        return counted.distinct().map(lambda n: n * 2**20)

    p = sf.Pipeline()
    numbers, report = collect_and_report(p, p.create([1, 3]).iterate(step, 5))
    assert sorted(numbers) == [2**100, 3 * 2**100]
    assert report.counters == {("calls", "before"): 10}


def test_a_run_in_the_background_can_be_cancelled_between_rounds(tmp_path):
    p = sf.Pipeline()
    p.create([0]).iterate(lambda rows: rows.map(lambda n: n + 1), 10**9).write_text(tmp_path / "out.txt")
    execution = p.run_async()
    assert not execution.wait(0.6)
    assert execution.cancel()
    assert list(tmp_path.iterdir()) == []
