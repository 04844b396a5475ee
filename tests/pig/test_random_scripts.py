"""A few random scripts. `python -m tests.support.fuzz` runs any number."""

import pytest

from tests.support.fuzz import run


@pytest.mark.parametrize("seed", range(30))
def test_no_way_of_running_changes_the_answer(seed, tmp_path):
    run("pig", seed, tmp_path)
