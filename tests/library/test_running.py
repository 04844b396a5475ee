"""Runs in the background and in sequence, formats of one's own, and notebooks."""

import os
import time

import pandas as pd
import polars as pl
import pytest

import stratoflow as sf


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_in_the_background(local, tmp_path):
    def when_allowed(value):
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        sf.increment("rows", "seen")
        return value

    local.create([1, 2]).map(when_allowed, name='say "when"').write_text(tmp_path / "out.txt")
    execution = local.run_async()
    wait_for(lambda: execution.status == "running")
    assert not execution.wait(0.05)
    with pytest.raises(TimeoutError):
        execution.result(0)
    assert 'label="say \\"when\\"' in execution.dot()
    (tmp_path / "go").touch()
    assert execution.result().counters["rows", "seen"] == 2
    assert (execution.status, execution.cancel()) == (sf.Status.SUCCEEDED, False)
    assert (tmp_path / "out.txt").read_text() == "1\n2\n"


@pytest.mark.parametrize("workers", [0, 2])
def test_cancel_stops_and_cleans_up_every_task_and_writes_nothing(tmp_path, workers):
    class Forever(sf.MapFn):
        def map(self, element):
            while True:
                self.context.set_status("still here")
                (tmp_path / f"beat-{element}").touch()
                time.sleep(0.01)

        def cleanup(self, emit):
            (tmp_path / f"beat-{self.context.partition}").unlink()

    p = sf.Pipeline(workers)
    p.create([0, 1], partitions=2).map(Forever()).write_text(tmp_path / "out")
    execution = p.run_async()
    wait_for(lambda: execution.message == "map: still here")
    wait_for(lambda: len(list(tmp_path.glob("beat-*"))) == max(1, workers))
    assert execution.cancel()
    time.sleep(0.1)
    assert not list(tmp_path.iterdir())
    with pytest.raises(sf.CancelledError):
        execution.result()


def test_a_failure_in_the_background_is_not_lost(tmp_path):
    with pytest.raises(sf.FunctionError, match="ZeroDivisionError"), sf.Pipeline(0) as p:
        p.create([0]).map(lambda n: 1 / n).write_text(tmp_path / "out")
        execution = p.run_async()
    assert execution.status == "failed"


def test_sequential_do_runs_between_writes(tmp_path):
    seen = []

    def look():
        seen.append(sorted(os.listdir(tmp_path)))
        p.read_text(tmp_path / "a.txt").write_text(tmp_path / "c.txt")

    with sf.Pipeline(0) as p:
        counted = p.create([1]).map(lambda n: sf.increment("rows", "seen") or n)
        counted.write_text(tmp_path / "a.txt")
        p.sequential_do(look)
        counted.write_text(tmp_path / "b.txt")
        assert not seen
    assert seen == [["a.txt"]]
    assert sorted(os.listdir(tmp_path)) == ["a.txt", "b.txt", "c.txt"]
    assert p.last_report.counters["rows", "seen"] == 2


def test_formats_of_ones_own(p):
    class Ranges(sf.InputFormat):
        def splits(self, count):
            return [range(start, start + 10) for start in range(0, 70, 10)]

        def read(self, split):
            return split

    class Sums(sf.OutputFormat):
        outcome = None

        def write(self, partition, elements):
            return sum(elements)

        def commit(self, receipts):
            self.outcome = sum(receipts)

        def abort(self):
            self.outcome = "aborted"

    numbers, good, bad = p.read(Ranges()), Sums(), Sums()
    assert numbers.collect() == list(range(70))
    numbers.write(good)
    p.run()
    numbers.map(lambda n: eval("1 // n"), name="invert").write(bad)
    with pytest.raises(sf.FunctionError, match=r"^invert at"):
        p.run()
    assert (good.outcome, bad.outcome) == (sum(range(70)), "aborted")


def test_a_notebook_shows_rows_and_plan_as_text(local, tmp_path):
    rows = local.create({"<b>": f"<script>{n}"} for n in range(50)).map(lambda row: row, name="<i>")
    rows.write_json(tmp_path / "out")
    html = rows._repr_html_()
    assert "&lt;script&gt;9" in html
    assert "&lt;script&gt;10" not in html
    assert "Stage 1" in html
    assert not any(tag in html for tag in ("<script", "<b>", "<i>"))
    assert not list(tmp_path.iterdir())
    assert "invalid literal" in local.create(["<x>"]).map(int)._repr_html_()


def test_data_frames_round_trip(local):
    columns = {"name": ["a", None], "id": [2**60 + 1, None], "price": [1.5, 2.0]}
    polars = pl.DataFrame(columns)
    assert local.from_arrow(polars).to_polars().equals(polars)
    assert pl.DataFrame(local.from_arrow(polars)).equals(polars)
    assert local.from_arrow(polars).to_pandas()["id"].tolist() == columns["id"]
    pandas = pd.DataFrame(
        {"name": ["a", "b"], "price": [1.5, 2.0], "when": pd.to_datetime(["2024-01-01"] * 2)}
    )
    pd.testing.assert_frame_equal(local.from_arrow(pandas).to_pandas(), pandas, check_dtype=False)


def test_any_step_can_be_named(local, tmp_path):
    with sf.named("load"):
        pairs = local.create([(1, 2), (1, "two")])
        with sf.named("tidy"):
            ordered = pairs.sort()
    with sf.named("report"):
        pairs.write_text(tmp_path / "out.txt")
    assert {"load/create", "report/write_text"} <= {node["name"] for node in local.describe(False)["nodes"]}
    assert "  limit at " in pairs.limit(1).explain()
    with pytest.raises(sf.StratoflowError, match="load/tidy/sort at "):
        ordered.collect()
    local.run()


@pytest.mark.parametrize("workers", [0, 2])
def test_caches_are_in_memory_while_they_fit_and_then_on_disk(tmp_path, monkeypatch, workers):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rows = [(number, f"{number:01000}") for number in range(3000)]
    with sf.Pipeline(workers, memory="20MB") as p:
        first, second = (p.create(rows, partitions=2).cache("memory") for _ in range(2))
        assert first.count().get() == 3000 and not list(tmp_path.rglob("*.arrow"))
        assert second.count().get() == 3000 and list(tmp_path.rglob("*.arrow"))
        assert first.map(lambda row: row[1].casefold()).collect() == [text for _, text in rows]
        assert sorted(first.join(second).keys().collect()) == list(range(3000))
    with pytest.raises(sf.PlanError, match='"disk" or "memory"'):
        first.cache("tape")
