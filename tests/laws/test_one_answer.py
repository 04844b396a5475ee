"""The result is what the obvious Python loop gives, however the job is planned."""

import random
from collections import Counter, defaultdict
from fractions import Fraction

import pytest

import stratoflow as sf
from tests.support.model import joined
from tests.support.values import bag, exact, opaque, unchanged

RANDOM = random.Random(1)
PAIRS = [(RANDOM.randrange(40), RANDOM.randrange(1000)) for _ in range(600)]
OTHERS = [(RANDOM.randrange(20, 60), f"v{index}") for index in range(50)]


def test_word_count(p, tmp_path):
    lines = [f"The cat{index % 7}  “saw”\tİki ΣΑΣ {index % 3}" for index in range(300)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    words = p.read_text(tmp_path / "a.txt").flat_map(lambda line: line.lower().split())
    assert dict(words.frequencies().collect()) == Counter(" ".join(lines).lower().split())


def test_order_is_kept_where_nothing_is_shuffled(p, tmp_path):
    numbers = p.create(range(3000)).flat_map(lambda x: [x, -x]).map(unchanged).filter(lambda x: x % 3)
    numbers = numbers.union(p.create([1, 2])).shard(5).map(lambda x: x * 2)
    expected = [y * 2 for x in range(3000) for y in (x, -x) if y % 3] + [2, 4]
    numbers.write_text(tmp_path / "out")
    p.run()
    parts = [part.read_text().split() for part in sorted((tmp_path / "out").glob("part-*"))]
    assert [int(line) for part in parts for line in part] == numbers.collect() == expected
    assert len(parts) == 5
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert numbers.take(1500) == expected[:1500]


@pytest.mark.parametrize("reverse", [False, True])
def test_sort_is_stable(p, reverse):
    for key in (lambda pair: pair[0]), opaque(lambda pair: (pair[0] % 3, str(pair[0] % 2))):
        ordered, expected = p.create(PAIRS).sort(key, reverse), sorted(PAIRS, key=key, reverse=reverse)
        assert ordered.collect() == expected
        assert ordered.take(30) == expected[:30]


def test_sort_has_pythons_order(p):
    for values in (
        [3, 2.5, True, -(2**70), Fraction(7, 3), 2**53 + 1, float(2**53), float("inf"), -0.0, 0],
        ["b", "B", "é", "", "\U0001f600", "\uffff", "a\0", "a"],
        [(1, "b"), (1,), (0, "z", 1), (), (1, "a")],
        [[2], [1, 5], [], [1]],
        [(1, None), (0, "a"), (2, None)],
    ):
        assert exact(p.create(values).sort().collect()) == exact(sorted(values))


@pytest.mark.parametrize("values", [[1, "a"], [1, None, 2], [(1, None), (1, 2)]])
def test_sort_refuses_what_python_cannot_compare(p, values):
    with pytest.raises(sf.FunctionError, match="not supported between"):
        p.create(values).sort().collect()


def test_reductions(p):
    groups = defaultdict(list)
    for key, value in PAIRS:
        groups[key].append(value)
    for pairs in p.create(PAIRS), p.create(PAIRS).map(unchanged):
        sums = {key: sum(values) for key, values in groups.items()}
        assert dict(pairs.reduce_by_key(lambda a, b: a + b).collect()) == sums
        assert dict(pairs.reduce_by_key(opaque(lambda a, b: a + b)).collect()) == sums
        assert dict(pairs.group_by_key().map_values(sum).collect()) == sums
        assert dict(pairs.group_by_key().collect()) == groups
        assert dict(pairs.group_by_key(sort_by=lambda v: -v).map_values(lambda vs: vs[0]).collect()) == {
            key: max(values) for key, values in groups.items()
        }
        folded = pairs.fold_by_key(100, lambda total, v: total + v, lambda a, b: a + b)
        assert dict(folded.collect()) == {key: 100 + total for key, total in sums.items()}


def test_floats_are_summed_in_the_order_asked_for(p):
    values = [1e100, 0.1, 1e80, -1e100, 0.2, -1e80]
    groups = p.create((0, value) for value in values).group_by_key(sort_by=lambda value: -abs(value))
    assert groups.map_values(sum).collect() == [(0, 0.1 + 0.2)]


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer", "semi", "anti"])
def test_joins(p, how):
    for strategy in None, "repartition", "merge", *["broadcast"] * (how not in ("right", "outer")):
        result = p.create(PAIRS).join(p.create(OTHERS), how, strategy).collect()
        assert bag(result) == bag(joined(PAIRS, OTHERS, how))


def test_single_values(p):
    values = [value for _, value in PAIRS]
    for numbers in p.create(values), p.create(values).map(unchanged):
        deferred = [numbers.count(), numbers.sum(), numbers.min(), numbers.max()]
        p.run()
        assert [each.get() for each in deferred] == [len(values), sum(values), min(values), max(values)]


def test_empty_input(p):
    for empty in p.create([]), p.create(PAIRS).filter(lambda pair: False), p.create([]).map(unchanged):
        assert (empty.count().get(), empty.values().sum().get()) == (0, 0)
        assert empty.sort().collect() == empty.group_by_key().collect() == empty.frequencies().collect() == []
        assert empty.join(p.create([(1, 2)]), "right").collect() == [(1, (None, 2))]
        with pytest.raises(sf.EmptyError):
            empty.min().get()
