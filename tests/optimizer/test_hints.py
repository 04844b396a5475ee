import copy
import math
from collections import Counter

import pytest

import stratoflow as sf
from stratoflow import pact
from tests.optimizer.support import checked, plan_of

PAIRS = [(i % 10, i) for i in range(1000)]


def opaque(value):
    sf.increment("test", "calls")
    return [value].pop()


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"distinct": {0: 0}}, "distinct must be a number above 0"),
        ({"rows_per_key": {0: -1}}, "rows_per_key must be a number above 0"),
        ({"distinct": 5}, "must map fields to numbers"),
        ({"row_bytes": -1}, "row_bytes must be a number of at least 0"),
        ({"rows_per_call": math.nan}, "rows_per_call must be"),
        ({"emits": (2, 1)}, "at least 2 and at most 1"),
        ({"constant": 0, "constant_except": 1}, "not both"),
        ({"unique": -1}, "a position from 0 or a name"),
        ({"parallelism": 0}, "parallelism must be"),
        ({"ship": "teleport"}, "ship must be one of"),
        ({"ship": "broadcast"}, "ship must be 'forward' or 'rebalance' here"),
        ({"ship": ["forward", "forward"]}, "each of its 1 inputs"),
        ({"local": "sort"}, "local must be left out"),
    ],
)
def test_bad_hints_are_refused_with_their_place(hints, message):
    with pytest.raises(sf.StratoflowError, match=f"test_hints.py:.*{message}"):
        sf.Pipeline().create(PAIRS).map(opaque).hint(**hints)


@pytest.mark.parametrize("function", [lambda x: [x, x], lambda x: [opaque(x)]], ids=["lifted", "python"])
def test_sizes_follow_hints_in_both_lanes(function):
    rows = sf.Pipeline().create(PAIRS).flat_map(function).hint(rows_per_call=30, row_bytes=1000)
    assert plan_of(rows).nodes[-1]["estimates"] == {"rows": 30_000, "bytes": 30e6}


@pytest.mark.parametrize(("hints", "groups"), [({"distinct": {0: 77}}, 77), ({"rows_per_key": {0: 2}}, 500)])
def test_a_count_of_keys_is_found_beneath_other_steps(hints, groups):
    pairs = sf.Pipeline().create(PAIRS).hint(**hints).filter(lambda x: x[1] >= 0)
    totals = pairs.map(lambda x: (x[1], x[0])).map(lambda x: x[1]).frequencies()
    assert plan_of(totals).one("aggregate")["estimates"]["rows"] == groups


def test_a_hint_goes_with_a_filter_that_moves():
    p = sf.Pipeline()
    kept = p.create(PAIRS).join(p.create(PAIRS[:10])).filter(lambda x: x[1][0] > 5).hint(rows_per_call=0.01)
    plan = plan_of(kept)
    assert plan.one("filter") in plan.beneath(plan.one("join"))
    assert plan.one("filter")["estimates"]["rows"] == 10


def test_a_hint_does_not_make_a_second_step():
    p = sf.Pipeline(workers=0)
    rows = p.create(PAIRS).map(opaque)
    counts = rows.count(), rows.hint(rows_per_call=1).count()
    assert p.run().counters["test", "calls"] == counts[0].get() == counts[1].get() == len(PAIRS)


def test_promises_spare_shuffles():
    def build(p, **promise):
        rows = p.create(PAIRS).hint(unique=1).map(opaque).hint(**promise).cache()
        return rows.map(lambda x: x[::-1]).group_by_key().map_values(opaque)

    plan = checked(lambda p: build(p, constant=1), partitions=3)
    assert (plan.shuffles, plan.one("group")["local_strategy"]) == ([], "group (already sorted)")
    assert checked(lambda p: build(p, constant=0), partitions=3).shuffles == ["hash"]


def test_a_unique_pair_of_fields_says_nothing_once_one_is_pruned():
    checked(lambda p: p.create(PAIRS).hint(unique=(0, 1)).map(lambda x: x[0]).frequencies(), partitions=3)


@pytest.mark.parametrize("local", ["hash", "sort"])
@pytest.mark.parametrize("ship", ["hash", "range"])
def test_forced_strategies_of_an_aggregate(ship, local):
    def build(p):
        return p.create(PAIRS).reduce_by_key(lambda a, b: a + b).hint(ship=ship, local=local, parallelism=3)

    plan = checked(build)
    totals = plan.one("aggregate")
    assert (plan.ships(totals), totals["parallelism"]) == ([ship], 3)
    assert totals["local_strategy"].startswith(local)


def test_a_sorted_aggregate_goes_through_its_keys_in_pieces_and_in_order():
    keys = [None, *range(3000), *[7] * 5000]
    counts = sf.Pipeline(workers=0, memory="300KB").create(keys).frequencies().hint(local="sort")
    assert counts.collect() == list(Counter(keys).items())


@pytest.mark.parametrize(
    ("ship", "local", "expected"),
    [
        (["broadcast", "forward"], "build_left", "hash join, build left"),
        (["rebalance", "broadcast"], "build_left", "hash join, build left"),
        (["forward", "broadcast"], "sort", "merge join"),
        (["hash", "hash"], "build_right", "hash join, build right"),
        (["hash", "hash"], "sort", "merge join"),
    ],
)
def test_forced_strategies_of_a_join(ship, local, expected):
    plan = checked(
        lambda p: p.create(PAIRS).join(p.create(PAIRS[:25])).hint(ship=ship, local=local), partitions=2
    )
    assert (plan.ships(plan.one("join")), plan.one("join")["local_strategy"]) == (ship, f"inner {expected}")


def test_a_strategy_that_would_be_wrong_is_refused():
    p = sf.Pipeline(partitions=2)
    for wrong in (
        p.create(PAIRS).join(p.create(PAIRS), "left").hint(ship=["broadcast", None]),
        p.create(PAIRS).frequencies().hint(ship="forward"),
    ):
        with pytest.raises(sf.StratoflowError, match=r"test_hints.py:\d+ cannot run with ship"):
            wrong.collect()


@pytest.mark.parametrize("function", [lambda x: x[1] + 1, opaque], ids=["lifted", "python"])
def test_parallelism_of_one_step_keeps_the_order(function):
    result = sf.Pipeline(workers=0).create(PAIRS).map(function).hint(parallelism=5)
    assert result.collect() == list(map(function, PAIRS))
    assert [node["parallelism"] for node in plan_of(result).nodes if node["hints"]] == [5]


@pytest.mark.parametrize("key", [lambda n: n % 3 or "none", lambda n: (n % 3 or "none", n % 2)])
def test_a_sorted_aggregate_takes_keys_of_mixed_types(key):
    pairs = sf.Pipeline(workers=0, partitions=2).create([(key(n), 1) for n in range(30)])
    totals = pairs.reduce_by_key(lambda a, b: a + b).hint(local="sort")
    assert dict(totals.collect()) == Counter(map(key, range(30)))


@pytest.mark.parametrize("before", [lambda x: x, lambda x: x.map(opaque)])
def test_a_hash_table_is_refused_to_a_reducer_that_stays_in_python(before):
    pairs = before(sf.Pipeline(workers=0).create(PAIRS))
    with pytest.raises(sf.PlanError, match=r"reduce_by_key at .*local must be 'sort' here"):
        pairs.reduce_by_key(lambda a, b: opaque(a + b)).hint(local="hash").collect()


@pytest.mark.parametrize(("pairs", "totals"), [([], []), ([(1, 1), (1, 0.5)], [(1, 1.5)])])
def test_but_not_for_the_values_that_it_happens_to_meet(pairs, totals):
    rows = sf.Pipeline(workers=0).create(pairs)
    assert rows.reduce_by_key(lambda a, b: a + b).hint(local="hash").collect() == totals


@pytest.mark.parametrize(
    ("strategy", "hints"),
    [
        ("merge", {"local": "build_left"}),
        ("sharded", {"ship": (None, "broadcast")}),
        ("bloom", {"ship": ("forward", None)}),
    ],
)
def test_a_hint_that_a_named_strategy_would_ignore_is_refused(strategy, hints):
    rows = sf.Pipeline().create(PAIRS)
    with pytest.raises(sf.PlanError, match=f"contradicts the strategy '{strategy}'"):
        rows.join(rows, strategy=strategy).hint(**hints)


def test_keys_that_every_partition_has_combined_are_not_taken_for_few():
    pairs = sf.Pipeline(workers=0, partitions=4).create(range(8000)).map(lambda n: opaque((n % 2000, 1)))
    totals = pairs.reduce_by_key(lambda a, b: a + b)
    assert len(totals.collect()) == 2000
    assert plan_of(totals).all("aggregate")[-1]["estimates"]["rows"] == pytest.approx(2000, rel=0.2)


@pytest.mark.parametrize("function", [lambda n: (n, {"a": n}), lambda n: (n, {"a": hash(n)})])
@pytest.mark.parametrize("hint", [{"unique": 2}, {"distinct": {"1.b": 5}}, {"rows_per_key": {"0.0": 2}}])
def test_a_hint_of_a_missing_field_is_refused_once_the_shape_is_learned(function, hint):
    numbers = sf.Pipeline(workers=0).create(range(5))
    with pytest.raises(sf.PlanError, match=r"map at .*: there is no field \S+ in rows of \(int, {a: int}\)"):
        numbers.map(function).hint(**hint).collect()
    assert len(numbers.map(function).hint(unique="1.a").collect()) == 5


@pytest.mark.parametrize("rows", [[], [(1, {"a": 1}), (2, "mixed")], [(1, None)], [(1,), (2, {"a": 1})]])
def test_but_not_where_the_rows_cannot_tell(rows):
    copies = sf.Pipeline(workers=0).create(rows).map(copy.copy)
    assert copies.hint(distinct={"1.a": 2}).collect() == rows


def test_so_is_a_position_past_the_records_that_a_stub_emits():
    shortened = pact.Map(lambda record: (hash(record[0]),), pact.Source([(1, 2)]), unique=1)
    with pytest.raises(sf.PlanError, match="there is no field 1"):
        pact.Reduce(lambda key, records: (key,), shortened, 0).to_collection().collect()
