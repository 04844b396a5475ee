"""Samples repeat: within a pipeline, and across runs given a seed."""

import stratoflow as sf
from tests.support.values import unchanged


def samples(p):
    numbers = p.create(range(4000))
    counts = numbers.map(lambda x: x % 900).map(unchanged).frequencies()
    inputs = numbers.filter(lambda x: x % 2), counts, counts.sort(lambda pair: pair[1]), p.create([0] * 1000)
    return [each.sample(0.25, seed=3).collect() for each in inputs]


def test_a_seed_gives_the_same_sample_under_every_plan(p):
    assert samples(p) == samples(sf.Pipeline())


def test_an_unseeded_sample_repeats_within_its_pipeline(p):
    numbers = p.create(range(4000))
    sample = numbers.sample(0.5)
    assert sample.collect() == sample.collect() != numbers.sample(0.5).collect()
    assert sample.count().get() == len(sample.collect())


def test_a_sample_is_fair_and_in_order():
    numbers = sf.Pipeline().create(range(100_000))
    first, second = (numbers.sample(0.1, seed).collect() for seed in (1, 2))
    assert first == sorted(first)
    for count in len(first), 10 * len(set(first) & set(second)), 2 * sum(x % 2 for x in first):
        assert 9000 < count < 11_000
    assert (numbers.sample(0).count().get(), numbers.sample(1).count().get()) == (0, 100_000)
