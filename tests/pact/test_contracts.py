"""The five contracts, against plain loops."""

import itertools
import random
from collections import defaultdict
from typing import NamedTuple

import pytest

import stratoflow as sf
from stratoflow import pact
from tests.pact.support import in_every_way, in_order, lanes, records

_random = random.Random(4)
LEFT = [(_random.randrange(12), _random.choice("abc"), _random.randrange(100)) for _ in range(60)]
RIGHT = [(_random.randrange(50), _random.randrange(6, 18)) for _ in range(30)]


def grouped(rows, *positions):
    groups = defaultdict(list)
    for row in rows:
        groups[row[positions[0]] if len(positions) == 1 else tuple(row[at] for at in positions)].append(row)
    return groups


class Same(pact.Stub):
    """Puts what follows it in the Python lane, with a shape that is not known yet."""

    def map(self, record, emit):
        emit(record)


def source(rows, opaque=False):
    return pact.Map(Same, pact.Source(rows)) if opaque else pact.Source(rows)


either_lane = pytest.mark.parametrize("opaque", [False, True], ids=["columns", "python"])


@pytest.mark.parametrize(
    ("stub", "expected"),
    [
        (lambda r: (r[0] + 1, None), [(2, None), (3, None)]),
        (lambda r: r if r[0] > 1 else None, [(2,)]),
        (lambda r: [r, r], [(1,), (1,), (2,), (2,)]),
        (lambda r: ((n,) for n in range(r[0])), [(0,), (0,), (1,)]),
        (lambda r: None, []),
        (lambda r: (), [(), ()]),
        (lambda r: pact.Record([*r, "x"]), [(1, "x"), (2, "x")]),
        (lambda r: (r[0] * 2**62,), [(2**62,), (2**63,)]),
    ],
)
@pytest.mark.parametrize("optimize", [True, False])
def test_a_function_emits_a_tuple_nothing_or_several(stub, expected, optimize):
    assert records(pact.Map(stub, pact.Source([1, 2])), optimize=optimize) == expected


@in_every_way
@either_lane
def test_reduce_is_called_once_for_each_key(options, opaque):
    def summary(key, group):
        yield key, sorted(record[2] for record in group), len(group)

    expected = [(k, sorted(r[2] for r in group), len(group)) for k, group in grouped(LEFT, 1, 0).items()]
    assert records(pact.Reduce(summary, source(LEFT, opaque), key=(1, 0)), **options) == in_order(expected)


@pytest.mark.parametrize("optimize", [True, False])
def test_without_a_key_all_records_are_one_group(optimize):
    total = lambda key, group: (key, sum(record[2] for record in group))
    found = records(pact.Reduce(total, source(LEFT)), partitions=3, optimize=optimize)
    assert found == [((), sum(record[2] for record in LEFT))]
    assert records(pact.Reduce(total, source([])), optimize=optimize) == []


@in_every_way
@either_lane
def test_match_is_called_for_each_pair_with_equal_keys(options, opaque):
    match = pact.Match(lambda a, b: a + b, source(LEFT, opaque), source(RIGHT), key=0, right_key=1)
    assert records(match, **options) == in_order(a + b for a in LEFT for b in RIGHT if a[0] == b[1])


def test_both_sides_may_be_one_contract():
    rows = source(LEFT, opaque=True)
    match = pact.Match(lambda a, b: (a[2], b[2]), rows, rows, key=(0, 1))
    assert records(match, partitions=2) == in_order(
        (a[2], b[2]) for a in LEFT for b in LEFT if a[:2] == b[:2]
    )


@pytest.mark.parametrize("small", [None, "left", "right"])
def test_cross_is_called_for_every_pair(small):
    cross = pact.Cross(lambda a, b: (a[2], b[0]), source(LEFT), source(RIGHT), small=small)
    assert records(cross, partitions=3) == in_order((a[2], b[0]) for a in LEFT for b in RIGHT)
    if small:
        assert f"holding {small}" in cross.to_collection().explain()


@in_every_way
def test_cogroup_sees_each_key_of_either_side_with_each_group_in_its_own_order(options):
    def lists(key, lefts, rights):
        return key, [record[1:] for record in lefts], [record[0] for record in rights]

    contract = pact.CoGroup(
        lists, source(LEFT, True), source(RIGHT), 0, 1, order=[pact.descending(1), 2], right_order=0
    )
    lefts, rights = grouped(LEFT, 0), grouped(RIGHT, 1)
    expected = [
        (
            key,
            sorted((record[1:] for record in lefts[key]), key=lambda x: (-ord(x[0]), x[1])),
            sorted(record[0] for record in rights[key]),
        )
        for key in {*lefts, *rights}
    ]
    assert records(contract, **options) == in_order(expected)


@in_every_way
def test_a_group_can_be_sorted(options):
    contract = pact.Reduce(
        lambda key, group: (key, [r[2] for r in group]), source(LEFT), key=1, order=pact.descending(2)
    )
    expected = [(k, sorted((r[2] for r in group), reverse=True)) for k, group in grouped(LEFT, 1).items()]
    assert records(contract, **options) == in_order(expected)


def test_several_producers_form_a_union_with_duplicates():
    one, other = source([(1,), (2,)]), source([(2, "wider")], opaque=True)
    counts = pact.Reduce(lambda key, group: (key, len(group)), [one, other, one], key=0)
    assert records(counts, partitions=2) == [(1, 2), (2, 3)]


@in_every_way
def test_records_of_any_width_and_keys_of_any_type_meet(options):
    ragged = [(7,), (7.0, "a"), ("7", None, 3), (None,), (None, 1)]
    counts = pact.Reduce(lambda key, group: (sorted(map(len, group)),), source(ragged), key=0)
    assert records(counts, **options) == [([1, 2],), ([1, 2],), ([3],)]
    match = pact.Match(lambda a, b: (len(a), b[1]), source(ragged), source([(7, "seven")]), key=0)
    assert records(match, **options) == [(1, "seven"), (2, "seven")]


def test_plain_functions_are_lifted_with_their_parameters():
    def chosen(record, letters, least=10):
        if record[1] in letters and record[2] >= least:
            yield record[0], record[2]

    kept = pact.Map(chosen, source(LEFT), parameters={"letters": {"a", "b"}})
    pairs = pact.Match(
        lambda a, b: (b[0], a[1]) if b[0] > 5 else None, kept, source(RIGHT), 0, 1, name="pair"
    )
    total = pact.Reduce(
        lambda key, group: (key, sum(r[1] for r in group)), pairs, key=0, combinable=True, name="total"
    )
    lifted, plan = lanes(total)
    assert lifted == {"chosen": True, "pair": True, "total": True}
    assert "aggregate" in plan
    assert not any(word in plan for word in ("python", "unnest", "group by"))
    sums = defaultdict(int)
    for a, b in itertools.product(LEFT, RIGHT):
        if a[1] != "c" and a[2] >= 10 and a[0] == b[1] and b[0] > 5:
            sums[b[0]] += a[2]
    assert records(total) == in_order(sums.items())


def test_a_lifted_stub_that_raises_gives_pythons_error():
    def strict(record):
        if record[0] < 0:
            raise ValueError("negative")
        if record[0]:
            yield record

    lifted, plan = lanes(pact.Map(strict, source([0, 1])))
    assert (lifted, "unnest" in plan) == ({"strict": True}, False)
    with pytest.raises(sf.FunctionError, match=r'(?s)Map "strict".*negative.*\(-1,\)'):
        records(pact.Map(strict, source([0, -1])))


def test_collections_and_contracts_feed_each_other():
    class Sale(NamedTuple):
        shop: str
        amount: int

    pipeline = sf.Pipeline(workers=0)
    sales = pipeline.create([Sale("a", 1), Sale("b", 2), Sale("a", 4), Sale("c", 8)])
    totals = pact.Reduce(lambda shop, group: (shop, sum(sale.amount for sale in group)), sales, key=0)
    open_shops = pact.Match(lambda total, _: total, totals, pipeline.create(["a", "b"]), key=0)
    owners = pipeline.create([("a", "Ann"), ("b", "Bob")])
    assert sorted(open_shops.to_collection().join(owners).values().collect()) == [(2, "Bob"), (5, "Ann")]
    with pytest.raises(sf.PlanError, match="another pipeline"):
        totals.to_collection(sf.Pipeline())


def test_a_contract_with_two_consumers_runs_once(tmp_path):
    def counted(record):
        sf.increment("test", "calls")
        return record

    shared = pact.Map(counted, source(LEFT))
    one = pact.Sink(pact.CsvOutput(tmp_path / "one.csv"), shared)
    other = pact.Sink(pact.CsvOutput(tmp_path / "other.csv", [0]), shared)
    assert pact.Plan(one, other).run().counters["test", "calls"] == len(LEFT)


def test_a_plan_of_any_length_is_built():
    contract = source([0])
    for _ in range(1200):
        contract = pact.Map(lambda record: record, contract)
    assert isinstance(contract.to_collection(), sf.Collection)
