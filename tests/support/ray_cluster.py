"""A real Ray cluster of several nodes, on loopback.

    with RayCluster(nodes=2) as cluster:
        sf.Pipeline(cluster=cluster.address)
        cluster.kill_node(cluster.add_node())

By default a Ray head looks for an outward address, queries cloud metadata services and reports its use. The
settings here prevent all three, so import this module before Ray. The nodes are children of a keeper process,
which ends them, and nothing else, when its standard input closes.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

LOOPBACK_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, a head still reports that they are off. No request can be made of this URL.
    "RAY_USAGE_STATS_REPORT_URL": "nowhere:",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_DATA_USAGE_CLUSTER_METRICS_DISABLED": "1",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
}
os.environ.update(LOOPBACK_ONLY, RAY_AUTH_MODE="token")
os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))

_SETTINGS = {
    # A killed node refuses connections at once, while a busy one is only slow to answer.
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
    "health_check_timeout_ms": 30_000,
    # Other programs share the machine's memory and disk.
    "memory_monitor_refresh_ms": 0,
    "local_fs_capacity_threshold": 1.0,
    "enable_metrics_collection": False,
}


class RayCluster:
    """`nodes` counts the head, where drivers attach and which cannot be killed. All run tasks."""

    def __init__(self, nodes=2, cores=1, store_bytes=100 << 20, settings=None):
        self._defaults = {"num_cpus": cores, "object_store_memory": store_bytes}
        self._folder = tempfile.mkdtemp(prefix="ray", dir="/tmp")  # a socket's path must be short
        Path(self._folder, "ray_bootstrap_config.yaml").write_text("{}")
        self.log = Path(self._folder, "keeper.log")
        with self.log.open("w") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", __file__],
                cwd=self._folder,
                env={**os.environ, **LOOPBACK_ONLY, "HOME": self._folder, "RAY_TMPDIR": self._folder},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,  # Ctrl-C reaches it as the end of its input
            )
        self.address = None
        self.nodes = []  # the ids of the living ones, the head first
        try:
            self.add_node(include_dashboard=False, _system_config=_SETTINGS | (settings or {}))
            self.address = self._ask("address")
            for _ in range(nodes - 1):
                self.add_node()
        except BaseException:
            self.close()
            raise

    def add_node(self, environment=None, **options):
        """Give its id. `options` are Ray's, such as `num_cpus`, `num_gpus` and `resources`."""
        self.nodes.append(self._ask("add", {**self._defaults, **options}, environment or {}))
        return self.nodes[-1]

    def kill_node(self, node):
        """Without warning, as a machine fails. It returns once the head has noticed."""
        self._ask("kill", node)
        self.nodes.remove(node)

    def _ask(self, *request):
        print(json.dumps(request), file=self._keeper.stdin, flush=True)
        if not (answer := self._keeper.stdout.readline()):
            raise RuntimeError(f"the cluster failed to {request[0]}:\n{self.log.read_text()}")
        return json.loads(answer)

    def close(self):
        ray = sys.modules.get("ray")
        if ray and ray.is_initialized() and ray.get_runtime_context().gcs_address == self.address:
            ray.shutdown()  # Ray ends a driver that outlives its cluster
        self._keeper.communicate(timeout=120)
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


def _keep():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the nodes inherit standard output
    from ray.cluster_utils import Cluster

    cluster, nodes = Cluster(), {}

    def add(options, environment):
        with mock.patch.dict(os.environ, environment):
            node = cluster.add_node(**options)
        nodes[node.node_id] = node
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # for nodes after the head, as `ray start &` leaves it
        return node.node_id

    def kill(node):
        cluster.remove_node(nodes.pop(node), allow_graceful=False)

    def kill_and_wait(node):
        kill(node)
        while node in cluster.global_state._live_node_ids():
            time.sleep(0.1)

    commands = {"add": add, "kill": kill_and_wait, "address": lambda: cluster.address}
    try:
        for command, *arguments in map(json.loads, sys.stdin):
            print(json.dumps(commands[command](*arguments)), file=answers, flush=True)
    finally:
        for node in reversed(list(nodes)):
            kill(node)


if __name__ == "__main__":
    _keep()
