"""The examples of everyday work, each against an answer found without stratoflow."""

import csv
import gzip
import json
import math
import random
import runpy
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stratoflow as sf

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(example, *arguments):
    return runpy.run_path(str(EXAMPLES / f"{example}.py"))["plan"](*arguments).run()


def csv_rows(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def json_rows(text):
    return list(map(json.loads, text.splitlines()))


def test_web_logs():
    rng = random.Random(1)
    hits = [(f"/{rng.randrange(5)}", rng.choice([200, 404, 500]), rng.randrange(900)) for _ in range(100)]
    log = "".join(f'::1 - - [1/Mar/2024:10:00:00 +0000] "GET {a}?q HTTP/1.1" {b} {c}\n' for a, b, c in hits)
    Path("access.log").write_bytes(log.encode() + b"garbage\n\x16\x03\xfc\n")
    run("web_logs", "access.log", "pages.csv", "bad.jsonl")
    wanted = [
        (page, count, sum(a == page and b > 200 for a, b, _ in hits), sum(c for a, _, c in hits if a == page))
        for page, count in Counter(page for page, _, _ in hits).items()
    ]
    wanted.sort(key=lambda row: (-row[1], row[0]))
    assert csv_rows("pages.csv") == [["key", "hits", "errors", "bytes"], *(list(map(str, x)) for x in wanted)]
    undecodable, unparsed = json_rows(Path("bad.jsonl").read_text())
    assert "access.log, line 102" in undecodable["place"]
    assert (unparsed["record"], unparsed["error"]) == ("garbage", "ValueError: not in the Common Log Format")

    Path("access.log").write_text(log + "garbage\n" * 6)
    with pytest.raises(sf.RejectsError, match="6 of 106"):
        run("web_logs", "access.log", "again.csv", "again.jsonl")


def test_sessions():
    rng = random.Random(2)
    times = [datetime(2024, 3, 1) + timedelta(minutes=rng.randrange(2000)) for _ in range(300)]
    Path("clicks.csv").write_text("Time,User\n" + "".join(f"{x},u{rng.randrange(4)}\n" for x in times))
    run("sessions", "clicks.csv", "sessions.csv")
    wanted = duckdb.sql("""
        WITH marked AS (
            SELECT "user", time, coalesce(time - lag(time) OVER own > INTERVAL 30 MINUTE, false) AS starts
            FROM 'clicks.csv' WINDOW own AS (PARTITION BY "user" ORDER BY time)),
        numbered AS (SELECT *, sum(starts::INT) OVER (PARTITION BY "user" ORDER BY time) AS n FROM marked)
        SELECT "user", min(time), max(time), count(*) FROM numbered GROUP BY "user", n
    """).fetchall()
    assert sorted(csv_rows("sessions.csv")[1:]) == sorted(list(map(str, row)) for row in wanted)


def test_sales_report():
    def sheet(name, *lines):
        Path(name).write_text("\r\n".join([*lines, ";;", ""]), "utf-8-sig", newline="")

    rng = random.Random(3)
    orders = [
        (rng.randrange(9), rng.randrange(2), rng.randrange(1, 29), rng.randrange(1, 5)) for _ in range(60)
    ]
    regions, prices = ["Süd", "Nord", "Ost"], [Decimal("1234.50"), Decimal("0.99")]
    rows = (f"{customer};{product};{day:02}.02.2024;{units}" for customer, product, day, units in orders)
    sheet("orders.csv", "February;;;", "", "Customer ID;Product ID;Day;Quantity", *rows)
    sheet("customers.csv", "Name;REGION;Customer ID", *(f'"A; B";{regions[n % 3]};{n}' for n in range(9)))
    sheet("products.csv", "Product ID;Name;Price", "0;pot;1.234,50", "1;tea;0,99")
    run("sales_report", "orders.csv", "customers.csv", "products.csv", "report.csv")
    wanted = []
    for index, region in enumerate(regions):
        own = [order for order in orders if order[0] % 3 == index]
        revenue = sum(prices[product] * units for _, product, _, units in own)
        wanted.append(
            (region, len(own), revenue, len({x[0] for x in own}), date(2024, 2, max(x[2] for x in own)))
        )
    assert csv_rows("report.csv")[1:] == [list(map(str, x)) for x in sorted(wanted, key=lambda x: -x[2])]


def test_tf_idf():
    rng = random.Random(4)
    texts = {Path(f"docs/{n}.txt").absolute(): [f"w{rng.randrange(60)}" for _ in range(40)] for n in range(6)}
    Path("docs").mkdir()
    for path, words in texts.items():
        path.write_text(", ".join(words[:20]).upper() + "\n" + " ".join(words[20:]))
    run("tf_idf", "docs", "keywords.jsonl")
    wanted = {}
    for path, words in texts.items():
        rarity = {word: math.log(6 / sum(word in other for other in texts.values())) for word in words}
        wanted[str(path)] = sorted(
            ([words.count(word) * rarity[word], word] for word in rarity), reverse=True
        )[:5]
    assert dict(json_rows(Path("keywords.jsonl").read_text())) == wanted


def test_near_duplicates():
    rng = random.Random(5)
    originals = [[f"w{rng.randrange(1000)}" for _ in range(100)] for _ in range(30)]
    texts = [" ".join(words) for words in originals] + [" ".join(originals[0][:50] + originals[1][50:])]
    copies = [" ".join([*words[:70], "changed", *words[71:]]).upper() for words in originals[::3]]
    documents = [{"id": number, "text": text} for number, text in enumerate(texts + copies)]
    Path("in.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, documents[::-1])).encode()))
    run("near_duplicates", "in.jsonl.gz", "out.jsonl.gz")
    kept = json_rows(gzip.decompress(Path("out.jsonl.gz").read_bytes()))
    assert sorted(kept, key=lambda document: document["id"]) == documents[: len(texts)]


def test_batch_scoring():
    records = [{"name": f"n{n}", "age": n % 70, "debt": n / 9000} for n in range(25_000)]
    pq.write_table(pa.Table.from_pylist(records), "in.parquet")
    Path("model.json").write_text('{"bias": -1, "weights": {"age": 0.02, "debt": -0.5}}')
    run("batch_scoring", "in.parquet", "model.json", "out.parquet")
    scored = pq.read_table("out.parquet")
    assert scored.drop_columns("score").to_pylist() == records
    wanted = [1 / (1 + math.exp(1 - 0.02 * each["age"] + 0.5 * each["debt"])) for each in records]
    assert all(map(math.isclose, scored["score"].to_pylist(), wanted))


def test_daily_totals():
    def arrive(day, *amounts):
        (folder := Path(f"events/day=2024-03-0{day}")).mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"shop": ["a"] * len(amounts), "amount": amounts}), folder / "events.parquet")

    arrive(1, 5, 6)
    arrive(2, 7)
    Path("events/day=2024-03-03").mkdir()
    Path("events/day=2024-03-03/events.parquet").write_text("still being copied")
    for day in "2024-03-01", "2024-03-02":
        run("daily_totals", "events", "totals", day)
    arrive(2, 7, 8, 9)
    run("daily_totals", "events", "totals", "2024-03-02")
    wanted = [(date(2024, 3, 1), "a", 2, 11), (date(2024, 3, 2), "a", 3, 24)]
    assert (
        duckdb.sql("SELECT day, shop, events, amount FROM 'totals/*/*.parquet' ORDER BY 1").fetchall()
        == wanted
    )
    assert [row["day"] for row in sf.Pipeline().read_parquet("totals").collect()] == [x[0] for x in wanted]


def test_data_frames():
    notebook = runpy.run_path(str(EXAMPLES / "data_frames.py"))
    assert notebook["frame"].rows() == [("Bergen", 1, 463), ("Oslo", 2, 1653)]
    assert "<td>1653</td>" in notebook["origins"]._repr_html_()
