"""Which rows are saved where they outlive a node, and how they are packed."""

import pytest

import stratoflow as sf
from stratoflow.driver.stage_runner import StageRunner
from stratoflow.plan.hints import Ship
from stratoflow.plan.physical import Exchange
from tests.cluster.support import ON_SECOND, note, notes, replace_second_node
from tests.support.processes import wait_until
from tests.support.values import opaque


@pytest.fixture
def stored(monkeypatch):
    """For each stage that has run, whether it shuffled, and the blocks that it gave."""
    seen, run_tasks = [], StageRunner._run_tasks

    def spy(self, stage, *rest):
        results = run_tasks(self, stage, *rest)
        shuffles = isinstance(stage.output, Exchange) and stage.output.ship in (Ship.HASH, Ship.RANGE)
        seen.append((shuffles, [block for x in results for blocks in x.buckets for block in blocks]))
        return results

    monkeypatch.setattr(StageRunner, "_run_tasks", spy)
    return seen


def totals(p):
    pairs = p.create(range(300)).map(opaque(lambda x: (x % 3, x)))
    return sorted(pairs.group_by_key().map_values(opaque(sum)).collect())


@pytest.mark.parametrize(
    ("policy", "saved"),
    [("never", [False] * 3), ("network", [False, True, False]), ("always", [True] * 3)],
)
def test_a_policy_picks_the_stages(on_cluster, tmp_path, stored, policy, saved):
    p = on_cluster(recovery=tmp_path, recovery_points=policy)
    assert totals(p) == [(key, sum(range(key, 300, 3))) for key in range(3)]
    assert [shuffles for shuffles, _ in stored] == [False, True, False]
    assert [{hasattr(x.place, "path") for x in blocks} for _, blocks in stored] == [{x} for x in saved]
    stored.clear()
    wait_until(lambda: not list(tmp_path.iterdir()))


def test_dear_rows_are_saved_and_outlive_their_node(cluster, on_cluster, tmp_path, monkeypatch):
    from stratoflow.backends.ray import recovery

    def noted(x):
        note(tmp_path / "calls", x)
        return x

    assert recovery.is_worth_saving(600, 10**9, 2) and not recovery.is_worth_saving(30, 10**9, 2)
    with on_cluster(recovery=tmp_path / "recovery", recovery_points="adaptive") as p:
        monkeypatch.setattr(recovery, "_PAYOFF", 1e6)
        assert p.create(range(9)).cache().collect() == list(range(9)) and not (tmp_path / "recovery").exists()
        monkeypatch.setattr(recovery, "_PAYOFF", 1e-6)
        rows = p.create(range(40)).map(noted).with_resources(parallelism=2, **ON_SECOND).cache()
        assert rows.count().get() == 40
        replace_second_node(cluster)
        assert rows.collect() == list(range(40))
    assert len(notes(tmp_path / "calls")) == 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recovery_points": "always"}, "pass recovery="),
        ({"recovery_points": "often"}, "recovery_points must be one of"),
        ({"retries": -1}, "retries must be a whole number"),
    ],
)
def test_bad_options_are_refused(on_cluster, options, message):
    with pytest.raises(sf.PlanError, match=message):
        totals(on_cluster(**options))


@pytest.mark.parametrize(
    ("on_ray", "channel", "compression"),
    [(False, "file", "zstd"), (True, "file", "lz4"), (True, "network", "zstd")],
)
def test_a_compressed_edge_is_smaller_all_the_way(on_cluster, tmp_path, stored, on_ray, channel, compression):
    def pair(x):
        return x % 7, f"{x:0500}"

    p = (on_cluster if on_ray else sf.Pipeline)(partitions=2, recovery=tmp_path)
    sent = p.create(range(2000)).map(opaque(pair)).via(channel, compression=compression)
    grouped = sent.group_by_key().flat_map(opaque(lambda key, values: [(key, x) for x in values]))
    for rows in grouped, sent.sort():
        stored.clear()
        assert sorted(rows.collect()) == sorted(map(pair, range(2000)))
        *on_the_way, (_, result) = stored
        assert on_the_way[-1][0] and not any(block.packed for block in result)
        for _, blocks in on_the_way:
            assert 0 < sum(x.packed for x in blocks) < sum(x.size for x in blocks) / 5
