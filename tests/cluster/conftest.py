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


@pytest.fixture(autouse=True)
def deadline():
    """Ray waits for ever for a node or an object, so a fault here would otherwise hang the suite."""

    def expire(*_):
        faulthandler.dump_traceback(2)
        pytest.fail("the test ran out of time")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, 2 * PATIENCE, 30)  # and again, if cleaning up hangs too
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def on_cluster(cluster):
    """Makes pipelines that run on it."""
    return lambda **options: sf.Pipeline(cluster=cluster.address, **options)


@pytest.fixture
def cluster():
    if not _running:
        _running.append(RayCluster(nodes=1))
        _running[0].add_node(**SECOND_NODE)
    return _running[0]


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """A process can be on only one cluster, so this one goes before any other test starts its own."""
    if _running and not (nextitem and nextitem.path.is_relative_to(HERE)):
        _running.pop().close()
