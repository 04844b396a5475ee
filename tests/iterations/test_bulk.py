"""Bulk iterations give what a Python loop gives, and end when they are told to."""

from operator import add

import pytest

import stratoflow as sf
from tests.iterations.support import collect_and_report


def doubled(numbers):
    return numbers.map(lambda n: 2 * n)


def test_the_step_is_applied_max_rounds_times_and_keeps_the_order(p):
    assert p.create([3, 1, 2]).iterate(doubled, 1).collect() == [6, 2, 4]
    assert p.create(range(50)).iterate(doubled, 4).collect() == [16 * n for n in range(50)]


def test_a_step_with_a_join_a_group_and_an_invariant(p):
    links = [(n, (3 * n + k) % 11) for n in range(11) for k in (1, 4)]
    edges = p.create(links)

    def step(walks):
        arrivals = walks.join(edges).values().starmap(lambda count, target: (target, count))
        return arrivals.group_by_key().map_values(lambda counts: sum(sorted(counts)))

    expected = {0: 1}
    for _ in range(3):
        arrivals = [(b, expected[a]) for a, b in links if a in expected]
        expected = {b: sum(count for at, count in arrivals if at == b) for b, _ in arrivals}
    assert dict(p.create([(0, 1)]).iterate(step, 3).collect()) == expected


def test_values_that_outgrow_their_column_or_change_their_type(p):
    assert p.create([1, 2**61]).iterate(doubled, 5).collect() == [32, 2**66]
    nested = p.create([1, "a"]).iterate(lambda rows: rows.map(lambda row: (row, None)), 3)
    assert nested.collect() == [(((1, None), None), None), ((("a", None), None), None)]


def test_a_solution_that_is_or_becomes_empty(p):
    def shrink(numbers):
        return numbers.filter(lambda n: n > 0).map(lambda n: (n - 1, 1)).reduce_by_key(add).keys()

    assert p.create([]).iterate(shrink, 2).collect() == []
    assert p.create([1]).iterate(shrink, 4).collect() == []


@pytest.mark.parametrize(
    "ending",
    [
        {"until": lambda old, new: new.sum().get() - old.sum().get() > 20},
        {"until": lambda old, new: new.filter(lambda n: n > 16).count()},
        {"while_any": lambda old, new: new.cross(old).filter(lambda both: both[0] + both[1] < 24)},
        {"converged": lambda values: values["sum"] > 40},
    ],
)
def test_each_way_to_end_early(ending):
    def double(n):
        sf.accumulator("sum", sf.Total).add(2 * n)
        return 2 * n

    numbers = sf.Pipeline().create([1, 2])
    assert numbers.iterate(lambda rows: rows.map(double), 100, **ending).collect() == [16, 32]
    assert numbers.iterate(lambda rows: rows.map(double), 2, **ending).collect() == [4, 8]


def test_functions_see_the_round_and_the_aggregates_of_the_one_before(p):
    def note(history):
        now = sf.superstep()
        sf.accumulator("total", sf.Total).add(now.number)
        return [*history, (now.number, dict(now.aggregates))]

    histories, report = collect_and_report(p, p.create([[]] * 5).iterate(lambda rows: rows.map(note), 3))
    assert histories == [[(1, {}), (2, {"total": 5}), (3, {"total": 10})]] * 5
    assert report.accumulators == {"total": 30}


def test_a_side_input_is_that_of_its_round(p):
    def step(numbers):
        largest = numbers.max()
        return numbers.map(lambda n: n + largest.get())

    numbers, _ = collect_and_report(p, p.create([1, 2, 3]).iterate(step, 3))
    assert numbers == [22, 23, 24]


def test_invariants_and_shared_iterations_are_computed_once(p):
    def counted(name):
        return lambda value: sf.increment("calls", name) or value

    steps = p.create([1, 10]).map(counted("shared"))

    def step(sums):
        return sums.cross(steps.map(counted("inside"))).map(sum).map(counted("step")).distinct()

    sums = steps.iterate(step, 3)
    rows, report = collect_and_report(p, sums.union(doubled(sums), steps))
    assert sorted(rows) == sorted([4, 13, 22, 31, 40, 8, 26, 44, 62, 80, 1, 10])
    assert report.counters == {("calls", "shared"): 2, ("calls", "inside"): 2, ("calls", "step"): 4 + 6 + 8}


def test_iterations_follow_and_hold_one_another(p):
    def add_round(numbers):
        return numbers.map(lambda n: n + sf.superstep().number)

    def outer(numbers):
        return add_round(doubled(numbers).iterate(add_round, 2))

    assert p.create([0, 1]).iterate(outer, 2).iterate(doubled, 2).collect() == [52, 68]


def test_a_cache_in_a_step_lasts_one_round():
    numbers = sf.Pipeline().create([1]).iterate(lambda rows: doubled(rows).cache(), 3)
    assert numbers.collect() == numbers.collect() == [8]


def test_a_seeded_sample_of_a_shuffled_solution_repeats():
    def step(numbers):
        return numbers.sample(0.7, seed=1).distinct()

    found = [
        sorted(sf.Pipeline(workers=0, partitions=count).create(range(200)).iterate(step, 3).collect())
        for count in (1, 3)
    ]
    assert found[0] == found[1]
    assert 40 < len(found[0]) < 100


def test_nothing_runs_until_a_result_is_wanted_and_explain_shows_the_step():
    pipeline = sf.Pipeline()
    failing = pipeline.create([0]).iterate(lambda rows: rows.map(lambda n: 1 // n).distinct(), 7)
    outer, step = failing.explain().split("Its step, for at most 7 rounds")
    assert "bulk iteration" in outer
    assert "from the partial solution" in step
    assert "hash aggregate (distinct)" in step
    _, report = collect_and_report(pipeline, pipeline.create([1]).iterate(doubled, 3))
    assert "The first of its 3 rounds" in report.explain()
