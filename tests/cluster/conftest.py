"""These tests share one cluster. Under pytest-xdist, `--dist=loadgroup` keeps them in one process."""

import faulthandler
import signal
from pathlib import Path

import pytest

import stratoflow as sf
from tests.cluster.support import PATIENCE, SECOND_NODE
from tests.support.ray_cluster import RayCluster

HERE = Path(__file__).parent

_running = []


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(HERE):
            item.add_marker(pytest.mark.xdist_group("ray"))


@pytest.hookimpl(tryfirst=True)  # before any fixture
def pytest_runtest_setup():
    """Ray waits for ever for a node or an object, so a fault here would otherwise hang the suite."""

    def expire(*_):
        faulthandler.dump_traceback(2)
        pytest.fail("the test ran out of time")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, 2 * PATIENCE, 30)  # and again, if cleaning up hangs too


@pytest.fixture
def on_cluster(cluster):
    """Makes pipelines that run on it."""
    return lambda **options: sf.Pipeline(cluster=cluster.address, **options)


@pytest.fixture(scope="module")
def cluster():
    if not _running:
        # Ray would end a node's idle workers beyond one, and each takes seconds to start again.
        _running.append(RayCluster(nodes=1, settings={"num_workers_soft_limit": 4}))
        _running[0].add_node(**SECOND_NODE)
    return _running[0]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    """The cluster goes after the last of these tests, since even an idle one is busy."""
    try:
        return (yield)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if _running and not (nextitem and nextitem.path.is_relative_to(HERE)):
            _running.pop().close()
