import pytest

from tests.pig.random_scripts import difference


@pytest.mark.parametrize("seed", range(40))
def test_no_way_of_running_changes_the_answer(seed, tmp_path):
    assert difference(seed, tmp_path) is None
