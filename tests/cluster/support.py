"""Tasks and tests meet through files, since all the nodes are on this machine."""

import os
import time

ON_SECOND = {"resources": {"second": 1}}  # only the second node has it


def replace_second_node(cluster):
    cluster.kill_node(cluster.nodes[1])
    cluster.add_node(**ON_SECOND)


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
    while not path.exists():
        time.sleep(0.02)


def in_use(resource):
    import ray

    return ray.cluster_resources()[resource] - ray.available_resources().get(resource, 0)


def is_idle():
    return not in_use("CPU")
