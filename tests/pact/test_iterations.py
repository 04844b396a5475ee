import pytest

import stratoflow as sf
from stratoflow import pact
from tests.pact.support import records

EDGES = [(1, 2), (2, 3), (3, 4), (7, 8), (9, 8)]
BOTH_WAYS = EDGES + [edge[::-1] for edge in EDGES]
COMPONENTS = [(1, 1), (2, 1), (3, 1), (4, 1), (7, 7), (8, 7), (9, 7)]


def halved(numbers):
    return pact.Map(lambda record: (record[0] // 2,), numbers)


def test_a_bulk_iteration_runs_its_rounds():
    assert records(pact.BulkIteration(halved, pact.Source([64, 100]), max_rounds=3)) == [(12,), (8,)]


def test_a_bulk_iteration_ends_when_its_criterion_is_empty():
    large = lambda previous, following: pact.Map(lambda r: r if r[0] > 9 else None, following)
    found = records(pact.BulkIteration(halved, pact.Source([64, 100]), max_rounds=50, while_any=large))
    assert found == [(4,), (6,)]


def test_stubs_see_the_superstep_and_an_accumulator_ends_the_iteration():
    class Grows(pact.Stub):
        def map(self, record, emit):
            self.context.accumulator("sum", sf.Total).add(record[0])
            emit((record[0] + sf.superstep().number,))

    step = lambda numbers: pact.Map(Grows, numbers)
    loop = pact.BulkIteration(step, pact.Source([0]), max_rounds=50, converged=lambda x: x["sum"] >= 6)
    assert records(loop) == [(1 + 2 + 3 + 4,)]


def by_match(solution, offers):
    best = pact.Reduce(lambda v, group: (v, min(r[1] for r in group)), offers, key=0, combinable=True)
    return pact.Match(lambda new, old: new if new[1] < old[1] else None, best, solution, key=0)


def by_cogroup(solution, offers):
    def improved(vertex, old, offered):
        assert offered
        if (label := min(record[1] for record in offered)) < old[0][1]:
            yield vertex, label

    return pact.CoGroup(improved, solution, offers, key=0)


@pytest.mark.parametrize("improvements", [by_match, by_cogroup])
@pytest.mark.parametrize("options", [{}, {"partitions": 2, "optimize": False}])
def test_a_delta_iteration_finds_components(improvements, options):
    edges, start = pact.Source(BOTH_WAYS), pact.Source([(vertex, vertex) for vertex, _ in COMPONENTS])

    def step(solution, changed):
        delta = improvements(solution, pact.Match(lambda at, edge: (edge[1], at[1]), changed, edges, key=0))
        return delta, delta

    assert records(pact.DeltaIteration(step, start, start, key=0, max_rounds=20), **options) == COMPONENTS


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (lambda solution, work: (halved(solution), work), "only a Match or CoGroup on its key"),
        (lambda solution, work: (pact.Match(max, solution, work, key=1), work), "by its key"),
        (lambda solution, work: (pact.Match(max, [solution, work], work, key=0), work), "whole of one input"),
        (lambda solution, work: (solution, work), "must return contracts"),
        (lambda solution, work: work, r"must return \(delta, next workset\)"),
        (lambda solution, work: (pact.Source([1]), work), "does not depend on the workset"),
    ],
)
def test_a_wrong_delta_step_is_refused(step, problem):
    with pytest.raises(sf.PlanError, match=problem):
        pact.DeltaIteration(step, pact.Source([1]), pact.Source([1]), key=0, max_rounds=2).to_collection()


def test_a_wrong_bulk_iteration_is_refused_by_name():
    with pytest.raises(sf.PlanError, match=r'"Loop".*does not depend on the partial solution'):
        pact.BulkIteration(
            lambda _: pact.Source([1]), pact.Source([1]), max_rounds=2, name="Loop"
        ).to_collection()
    with pytest.raises(sf.PlanError, match=r'"Loop".*at least 1'):
        pact.BulkIteration(halved, pact.Source([1]), max_rounds=0, name="Loop").to_collection()
