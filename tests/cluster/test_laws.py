"""The laws, the random programs and the Pig cases, as they are written for one machine."""

import pytest

import stratoflow as sf
from tests.laws import (
    test_errors,
    test_functions,
    test_memory,
    test_one_answer,
    test_output,
    test_samples,
    test_values_and_keys,
)
from tests.pig import test_conformance
from tests.pig.test_conformance import in_utc, inputs  # noqa: F401
from tests.support import fuzz

CONFIGURATIONS = {"default": {}, "unoptimized-tiny": {"optimize": False, "memory": "80KB"}}
LAWS = (
    test_one_answer,
    test_values_and_keys,
    test_functions,
    test_errors,
    test_output,
    test_memory,
    test_samples,
)


def takes_a_pipeline(test):
    return {"p", "options", "small"} & set(test.__code__.co_varnames[: test.__code__.co_argcount])


for law in LAWS:
    globals().update({k: x for k, x in vars(law).items() if k.startswith("test_") and takes_a_pipeline(x)})


@pytest.fixture(params=CONFIGURATIONS)
def options(request, cluster):
    return {"cluster": cluster.address, **CONFIGURATIONS[request.param]}


@pytest.fixture
def p(options):
    with sf.Pipeline(**options) as pipeline:
        yield pipeline


@pytest.fixture
def small(on_cluster):
    return on_cluster(memory="400KB")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", fuzz.KINDS)
def test_a_random_program(kind, seed, cluster, tmp_path):
    ways = list(fuzz.RAY_WAYS.values())
    fuzz.run(kind, seed, tmp_path, {"cluster": cluster.address, **ways[seed % len(ways)]})


@pytest.mark.parametrize("name", list(test_conformance.CASES)[::10])
def test_a_pig_case(name, cluster, inputs, tmp_path, monkeypatch, capfdbinary):  # noqa: F811
    monkeypatch.setitem(test_conformance.MODES, "cluster", ["--cluster", cluster.address])
    test_conformance.test_case(name, "cluster", inputs, tmp_path, monkeypatch, capfdbinary)
