"""These tests share one cluster. Under pytest-xdist, `--dist=loadgroup` keeps them in one process."""

from pathlib import Path

import pytest

import stratoflow as sf
from tests.cluster.support import ON_SECOND
from tests.support.ray_cluster import RayCluster


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("ray"))


@pytest.fixture
def on_cluster(cluster):
    """Makes pipelines that run on it."""
    return lambda **options: sf.Pipeline(cluster=cluster.address, **options)


@pytest.fixture(scope="package")
def cluster():
    with RayCluster(nodes=1) as started:
        started.add_node(**ON_SECOND)
        yield started
