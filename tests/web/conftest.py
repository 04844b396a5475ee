import pytest

from tests.client.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), STRATOFLOW_PREVIEW_SECONDS="300") as started:
        yield started
