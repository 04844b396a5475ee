import json
from typing import NamedTuple

import pytest

import stratoflow as sf


class Reading(NamedTuple):
    id: int
    note: str


def test_steps_send_their_failures_to_rejects(p, tmp_path):
    rejects = p.rejects()
    rejects.write_json(tmp_path / "rejects.jsonl")
    numbers = p.create(["1", "x", "0", "4"]).map(int, rejects=rejects, name="parse")
    parts = numbers.flat_map(lambda n: (1 / each for each in (1, n)), rejects=rejects)
    kept = parts.filter(lambda part: part < 1, rejects=rejects).as_list()
    assert p.run().counters["stratoflow", "rejects"] == 2
    assert kept.get() == [0.25]
    first, second = map(json.loads, (tmp_path / "rejects.jsonl").read_text().splitlines())
    assert (first["record"], first["error"][:27]) == ("x", "ValueError: invalid literal")
    assert first["place"].startswith("parse at ")
    assert (second["record"], second["error"]) == (0, "ZeroDivisionError: division by zero")


def test_a_do_fn_with_rejects_still_cleans_up(local):
    class Summing(sf.DoFn):
        total = 0

        def process(self, element, emit):
            self.total += element

        def cleanup(self, emit):
            emit(self.total)

    rejects = local.rejects()
    assert local.create([1, "a", 2], partitions=1).parallel_do(Summing(), rejects=rejects).collect() == [3]
    assert [reject.record for reject in rejects.collect()] == ["a"]


@pytest.mark.parametrize("ceiling", [{"max_share": 0.2}, {"max_count": 1}])
def test_a_ceiling_stops_the_run_before_anything_is_written(p, tmp_path, ceiling):
    assert p.create([*"1234x"]).map(int, rejects=p.rejects(**ceiling)).collect() == [1, 2, 3, 4]
    assert p.empty().map(int, rejects=p.rejects(**ceiling)).collect() == []
    rejects = p.rejects(**ceiling)
    p.create([*"123xy"]).map(int, rejects=rejects).write_text(tmp_path / "out")
    with pytest.raises(sf.RejectsError, match=r"(?s)rejected 2 of 5 records \(40.00%\).*record: 'x'"):
        p.run()
    assert not (tmp_path / "out").exists()
    assert len(rejects.collect()) == 2


def test_misuse_is_refused(local):
    with pytest.raises(sf.PlanError, match="no step sends its rejects"):
        local.rejects().collect()
    rejects = local.rejects()
    with pytest.raises(sf.PlanError, match="a collection that it reads"):
        rejects.map(str, rejects=rejects)
    with pytest.raises(sf.PlanError, match=r"what Pipeline.rejects\(\) gives"):
        local.create([1]).map(str, rejects=[])


def sifted(p, read, *arguments, **options):
    rejects = p.rejects()
    rows, bad = read(*arguments, rejects=rejects, **options).as_list(), rejects.as_list()
    p.run()
    return rows.get(), bad.get()


def test_csv_rows_are_rejected_with_their_lines(p, tmp_path):
    lines, good, bad = ["id,note"], [], []
    for index in range(1500):
        if index % 97 == 0:
            lines.append(f"x{index},cell" if index % 2 else f"{index},too,many")
            bad.append((lines[-1], len(lines)))
        else:
            good.append(Reading(index, "two\r\nlines" * 20))
            lines += f'{index},"{good[-1].note}"'.split("\r\n")
    (path := tmp_path / "in.csv").write_bytes("\r\n".join(lines).encode())
    rows, rejects = sifted(p, p.read_csv, path, Reading)
    assert rows == good
    assert [(x.record, x.place.split(", ")[:2]) for x in rejects] == [
        (a, [str(path), f"line {b}"]) for a, b in bad
    ]


def test_an_unclosed_quote_is_still_an_error(local, tmp_path):
    (path := tmp_path / "in.csv").write_text("id,note\n" + "1,a\n" * 200 + '2,"b\n3,c\n4,d\n')
    with pytest.raises(sf.InputError, match="line 202: a quote is never closed"):
        sifted(local, local.read_csv, path, Reading)


def test_text_and_json_lines_are_rejected(local, tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_bytes(b'{"id": 1, "note": "a"}\n{"id": "\n\n"\xff"\n{"id": null}\n{"id": 2, "note": "b"}')
    rows, rejects = sifted(local, local.read_json, path, Reading, with_path=True)
    assert rows == [(str(path), (1, "a")), (str(path), (2, "b"))]
    assert [reject.place.split(", ")[1] for reject in rejects] == ["line 2", "line 4", "line 5"]
    lines, [reject] = sifted(local, local.read_text, path)
    assert (len(lines), reject.record) == (5, '"\\xff"')


@pytest.mark.parametrize("kind", ["parquet", "avro", "json"])
def test_records_that_do_not_fit_a_schema_are_rejected(local, tmp_path, kind):
    records, path = [{"id": None if n == 3 else n, "note": "a"} for n in range(6)], tmp_path / f"in.{kind}"
    if kind == "json":
        path.write_text(json.dumps(records))
    else:
        getattr(local.create(records), f"write_{kind}")(path)
        local.run()
    rows, [reject] = sifted(local, getattr(local, f"read_{kind}"), path, Reading)
    assert [row.id for row in rows] == [0, 1, 2, 4, 5]
    assert (reject.record, reject.place[-2:], reject.error[:6]) == (records[3], " 4", "in id:")


def test_a_failing_batch_loses_only_its_bad_records(p):
    def parse(batch):
        return [int(row.pop("n")) for row in batch]

    rejects = p.rejects(max_share=0.2)
    rows = p.create([{"n": n} for n in "12x456y890"])
    lists = rows.map_batches(parse, size=4, rejects=rejects)
    tables = rows.map_batches(lambda table: table["n"].cast("int64"), format="arrow", rejects=rejects)
    assert lists.collect() == tables.collect() == [1, 2, 4, 5, 6, 8, 9, 0]
    assert sorted(reject.record["n"] for reject in rejects.collect()) == ["x", "x", "y", "y"]


def test_a_failing_setup_rejects_nothing(local):
    scored = local.create([1]).map_batches(
        lambda batch, _: batch, setup=lambda: 1 / 0, rejects=local.rejects()
    )
    with pytest.raises(sf.FunctionError, match="ZeroDivisionError"):
        scored.collect()
