"""A node with room takes the next split that it has, and failing that any."""

import pytest

import stratoflow as sf
from stratoflow import pact
from tests.cluster.support import PATIENCE, node_id, note, notes
from tests.support.processes import wait_until


class Placed(sf.InputFormat):
    """A split waits for some others to have started, which fixes the order in which nodes come free."""

    def __init__(self, folder, hosts, started_first):
        self.folder, self.where, self.started_first = folder, hosts, started_first

    def splits(self, count):
        return range(len(self.where))

    def hosts(self, split):
        return self.where[split]

    def read(self, split):
        note(self.folder, split)
        wanted = set(map(str, self.started_first.get(split, ())))
        wait_until(lambda: wanted <= {text for *_, text in notes(self.folder)}, PATIENCE)
        yield split, node_id()


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda p, format: p.read(format), id="collection"),
        pytest.param(lambda p, format: pact.Source(format).to_collection(p), id="contract"),
    ],
)
def test_a_node_takes_its_own_splits_first(cluster, on_cluster, tmp_path, read):
    head, second = cluster.nodes
    hosts = [["elsewhere"], [], ["SECOND"], ["gone", "second.example.org"]]
    rows = read(on_cluster(), Placed(tmp_path, hosts, {0: [1]})).collect()
    assert rows == [(0, head), (1, second), (2, second), (3, second)]
    began = sorted(tmp_path.glob(f"{second} *"), key=lambda path: path.stat().st_mtime_ns)
    assert began[-1].name.split()[2] == "1"


def test_hosts_are_a_list_of_names(on_cluster, tmp_path):
    with pytest.raises(sf.PlanError, match="hosts must give a list of names, not 'second'"):
        on_cluster().read(Placed(tmp_path, ["second"], {})).collect()
