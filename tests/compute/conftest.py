import pytest

from stratoflow.compute import Grid


@pytest.fixture(scope="module")
def grid():
    with Grid(nodes=[{"role": "small", "weight": 0}, {"role": "large"}, {"role": "large"}]) as shared:
        yield shared
