"""Tasks and tests meet through files, since all the nodes are on this machine."""

import os

from tests.support.processes import wait_until

PATIENCE = 120
ON_SECOND = {"resources": {"second": 1}}  # only the second node has it
SECOND_NODE = {"node_name": "second.example.org", **ON_SECOND}


def replace_second_node(cluster):
    cluster.kill_node(cluster.nodes[1])
    cluster.add_node(**SECOND_NODE)


def node_id():
    import ray

    return ray.get_runtime_context().get_node_id()


def note(folder, text=""):
    """Leave a file that says which node and process got here."""
    folder.mkdir(exist_ok=True)
    (folder / f"{node_id()} {os.getpid()} {text} {os.urandom(4).hex()}").touch()


def notes(folder):
    """Node, process and text."""
    return [tuple(path.name.split(" ")[:3]) for path in folder.glob("*")]


def wait_for(path):
    wait_until(path.exists, PATIENCE)


def in_use(resource):
    import ray

    return ray.cluster_resources()[resource] - ray.available_resources().get(resource, 0)


def is_idle():
    return not in_use("CPU")
