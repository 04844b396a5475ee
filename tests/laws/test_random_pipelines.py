"""Random pipelines agree with plain Python. Set RANDOM_PIPELINES to FIRST:LAST for a longer search."""

import os

import pytest

import stratoflow as sf
from tests.support.configurations import CONFIGURATIONS
from tests.support.random_pipelines import random_cases
from tests.support.values import bag, exact

SEEDS = range(*map(int, os.environ.get("RANDOM_PIPELINES", "0:32").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pipeline(seed):
    cases = random_cases(seed)
    last, names = cases[-1], list(CONFIGURATIONS)
    for name in names[0], names[1 + seed % 6]:
        with sf.Pipeline(**CONFIGURATIONS[name]) as p:
            built = []
            for case in cases:
                built.append(case.build(p, built))
            found, form = built[-1].collect(), exact if last.ordered else bag
            if last.ordered:
                assert exact(built[-1].take(3)) == exact(last.rows[:3])
        assert form(found) == form(last.rows), f"{name}: {[case.text for case in cases]}"
