"""The optimizer, called alone on made-up sizes."""

import pytest

import stratoflow as sf
from stratoflow import pact
from stratoflow.testing import invented, planned


def ships(customers, nodes):
    p = sf.Pipeline()
    sides = invented(p, "orders", (1, 9.5), "1TB"), invented(p, "customers", (1, "Ada"), customers)
    matched = pact.Match(lambda order, customer: (order[1], customer[1]), *sides, key=0)
    [join] = (node for node in planned(matched, nodes=nodes)["nodes"] if node["kind"] == "join")
    return {edge["ship"] for edge in join["predecessors"]}


def test_sizes_and_the_cluster_decide_how_a_join_ships():
    assert ships("1GB", nodes=4) == {"forward", "broadcast"}
    assert ships("1GB", nodes=2000) == ships("500GB", nodes=4) == ships(None, nodes=4) == {"hash"}


def test_an_invented_input_has_its_size_and_cannot_be_read():
    lines = invented(sf.Pipeline(workers=0), "lines", "text", "2GB", row_bytes=50)
    assert planned(lines, nodes=1)["nodes"][0]["estimates"]["rows"] == 40e6
    with pytest.raises(sf.PlanError, match="lines is invented"):
        lines.collect()
    with pytest.raises(sf.PlanError, match="size must be"):
        invented(sf.Pipeline(), "lines", "text", "large")
