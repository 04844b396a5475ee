import pytest

import stratoflow as sf
from tests.support.configurations import CONFIGURATIONS


@pytest.fixture(params=CONFIGURATIONS)
def options(request):
    return CONFIGURATIONS[request.param]


@pytest.fixture
def p(options):
    with sf.Pipeline(**options) as pipeline:
        yield pipeline
