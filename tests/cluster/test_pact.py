"""PACT programs, as they are written for one machine."""

from functools import partial

import pytest

from stratoflow.driver.options import overriding
from tests.pact import test_contracts as contracts
from tests.pact import test_iterations as iterations

CASES = {
    "reduce": partial(contracts.test_reduce_is_called_once_for_each_key, {}, opaque=True),
    "match": partial(contracts.test_match_is_called_for_each_pair_with_equal_keys, {}, opaque=False),
    "cogroup": partial(
        contracts.test_cogroup_sees_each_key_of_either_side_with_each_group_in_its_own_order, {}
    ),
    "sorted groups": partial(contracts.test_a_group_can_be_sorted, {}),
    "union": contracts.test_several_producers_form_a_union_with_duplicates,
    "any keys": partial(contracts.test_records_of_any_width_and_keys_of_any_type_meet, {}),
    "cross": partial(contracts.test_cross_is_called_for_every_pair, None),
    "delta": partial(iterations.test_a_delta_iteration_finds_components, iterations.by_cogroup, {}),
    "criterion": iterations.test_a_bulk_iteration_ends_when_its_criterion_is_empty,
    "accumulator": iterations.test_stubs_see_the_superstep_and_an_accumulator_ends_the_iteration,
}


@pytest.mark.parametrize("name", CASES)
def test_as_on_one_machine(cluster, name):
    with overriding(cluster=cluster.address, workers=None):
        CASES[name]()
