"""An iteration that makes no sense is refused as it is built, and errors inside one name their step."""

import pytest

import stratoflow as sf


@pytest.fixture
def pairs():
    return sf.Pipeline().create([(1, 1)])


def same(rows):
    return rows


@pytest.mark.parametrize("rounds", [0, -1, 2.0, True, None])
def test_the_most_rounds_is_at_least_one(pairs, rounds):
    with pytest.raises(sf.PlanError, match=r"iterate at .*test_errors.py:\d+: the most rounds .* at least 1"):
        pairs.iterate(same, rounds)
    with pytest.raises(sf.PlanError, match="at least 1"):
        pairs.iterate_delta(pairs, lambda solution, workset: (workset, workset), rounds)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: x.iterate(lambda rows: x, 2), "the step does not depend on the partial solution"),
        (lambda x: x.iterate(same, 2, while_any=lambda old, new: x), "criterion does not depend on"),
        (lambda x: x.iterate(lambda rows: None, 2), "needs a collection, not None"),
        (lambda x: x.iterate(lambda rows: sf.Pipeline().create([]), 2), "another pipeline"),
        (lambda x: x.iterate(3, same), "step must be a function"),
        (lambda x: x.iterate(same, 2, until=True), "until must be a function"),
        (lambda x: x.iterate(lambda rows: rows.count().get(), 2), "partial solution .* has rows only while"),
        (lambda x: x.iterate(same, 2, until=lambda old, new: new).collect(), "use while_any"),
        (lambda x: x.iterate_delta(x, lambda s, w: (s, w), 2), "the delta does not depend on the workset"),
        (lambda x: x.iterate_delta(x, lambda s, w: (w, x), 2), "the next workset depends on neither"),
        (lambda x: x.iterate_delta(x, lambda s, w: w, 2), r"must return \(delta, next workset\)"),
    ],
)
def test_refusals(pairs, build, message):
    with pytest.raises(sf.PlanError, match=message):
        build(pairs)


def test_an_error_in_a_late_round_names_the_step_and_record_and_writes_nothing(tmp_path):
    p = sf.Pipeline()
    p.create([3]).iterate(lambda rows: rows.map(lambda n: n - n // n), 9).write_text(tmp_path / "out.txt")
    with pytest.raises(sf.FunctionError, match=r"(?s)map at .*ZeroDivisionError.*record: 0"):
        p.run()
    assert list(tmp_path.iterdir()) == []


def test_an_error_in_a_test_is_the_cause(pairs):
    with pytest.raises(sf.FunctionError, match="iterate at") as caught:
        pairs.iterate(same, 2, converged=lambda values: values["missing"]).collect()
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_delta_is_made_of_pairs(pairs):
    with pytest.raises(sf.FunctionError, match=r"(?s)iterate_delta at .*pair"):
        pairs.iterate_delta(pairs, lambda solution, workset: (workset.keys(), workset), 2).collect()


def test_an_invariant_has_no_round(pairs):
    def step(rows):
        return rows.union(pairs.map(lambda pair: sf.superstep().number))

    with pytest.raises(sf.FunctionError, match="computed once, before the first round"):
        pairs.iterate(step, 2).collect()
