from tests.client.server import Server, write


def test_jobs_run_on_the_configured_cluster(cluster, tmp_path):
    write(
        tmp_path / "job/helper.py",
        "import ray\ndef node(_):\n    return ray.get_runtime_context().get_node_id()",
    )
    write(
        tmp_path / "job/__main__.py",
        """
        import helper, stratoflow as sf

        def plan(out):
            p = sf.Pipeline()
            p.create([1]).map(helper.node).write_text(out)
            return p
        """,
    )
    with Server(tmp_path, "--cluster", cluster.address) as server:
        [output] = server.client.submit(tmp_path / "job", [tmp_path / "nodes.txt"]).result().progress.outputs
    [node] = (tmp_path / "nodes.txt").read_text().split()
    assert node in cluster.nodes
    assert output.rows == [{"value": node}]
