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


def is_idle():
    """Whether every core is free, and every object store empty."""
    import ray

    free, total = ray.available_resources(), ray.cluster_resources()
    return all(free.get(name, 0) >= 0.999 * total[name] for name in ("CPU", "object_store_memory"))
