import pytest

import stratoflow as sf

# The SQL lane; worker processes with several partitions; and the Python lane alone.
OPTIONS = {
    "default": {},
    "workers": {"workers": 2, "partitions": 3},
    "unoptimized": {"workers": 0, "partitions": 2, "optimize": False},
}


@pytest.fixture(params=OPTIONS)
def p(request):
    with sf.Pipeline(**OPTIONS[request.param]) as pipeline:
        yield pipeline


@pytest.fixture
def local():
    with sf.Pipeline(workers=0) as pipeline:
        yield pipeline
