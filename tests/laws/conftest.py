import pytest

import stratoflow as sf
from tests.support.configurations import CONFIGURATIONS


# Between them: both backends, several partition counts, the optimizer off and a tiny budget. The random
# pipelines go through the other combinations too.
@pytest.fixture(params=["default", "workers", "unoptimized", "tiny-budget"])
def options(request):
    return CONFIGURATIONS[request.param]


@pytest.fixture
def p(options):
    with sf.Pipeline(**options) as pipeline:
        yield pipeline
