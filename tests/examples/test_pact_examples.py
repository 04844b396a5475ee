"""The PACT examples, against plain Python and DuckDB."""

import re
import runpy
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from stratoflow.testing import TestPlan

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def command(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def table(path, delimiter):
    return [tuple(line.split(delimiter)) for line in path.read_text().splitlines()]


def test_word_count_from_the_command_line(tmp_path):
    text = "To be, or NOT to be:\nthat's the question_1 — naïve?\n" * 3
    (tmp_path / "text").write_text(text)
    arguments = EXAMPLES / "pact_word_count.py", 2, tmp_path / "text", tmp_path / "out"
    assert 'Reduce "add_up"' in command("-m", "stratoflow", "info", *arguments)
    assert not (tmp_path / "out").exists()
    command("-m", "stratoflow", "run", *arguments)
    counts = [line for name in "12" for line in table(tmp_path / "out" / name, " ")]
    expected = Counter(re.sub(r"\W", " ", text).lower().split())
    assert sorted(counts) == sorted((word, str(count)) for word, count in expected.items())


def test_tpch_q3_and_orders_per_segment(tmp_path):
    q3 = example("tpch_q3")
    q3.generate(tmp_path)
    orders, lineitem, customer = (
        str(tmp_path / f"{name}.tbl") for name in ("orders", "lineitem", "customer")
    )
    scan = lambda path: f"read_csv('{path}', delim='|', header=false)"
    revenue = duckdb.sql(f"""
        SELECT o.column0, o.column7, sum(l.column5)
        FROM {scan(orders)} o JOIN {scan(lineitem)} l USING (column0)
        WHERE o.column2 = 'O' AND year(o.column4) > 1994 AND o.column5 LIKE '1%' GROUP BY ALL
    """).fetchall()
    assert len(revenue) > 10
    plan = q3.plan(orders, lineitem, str(tmp_path / "out.tsv"), "O", "1994", "1")
    assert "python" not in plan.explain()
    TestPlan(plan).expect(revenue, tolerance=1e-6).run()

    command(
        "-m", "stratoflow", "run", f"{EXAMPLES}/tpch_q3.py:segments", orders, customer, tmp_path / "by.tsv"
    )
    segments = duckdb.sql(f"""
        SELECT c.column6, count(*)::TEXT
        FROM {scan(orders)} o JOIN {scan(customer)} c ON o.column1 = c.column0
        GROUP BY ALL
    """).fetchall()
    assert sorted(table(tmp_path / "by.tsv", "\t")) == sorted(segments)


def test_web_log(tmp_path):
    web_log = example("web_log_analysis")
    web_log.generate(tmp_path)
    paths = [tmp_path / name for name in ("documents", "ranks", "visits", "out.txt")]
    documents, ranks, visits = (table(path, "|") for path in paths[:3])
    about = {url for url, text in documents if set(web_log.KEYWORDS) <= set(text.split())}
    visited = {url for _, url, day in visits if day.startswith("2010")}
    expected = [(int(n), url, int(time)) for n, url, time in ranks if int(n) > 50 and url in about - visited]
    assert len(expected) > 5
    TestPlan(web_log.plan(*map(str, paths))).expect(expected).run()


def test_terasort(tmp_path):
    terasort = example("terasort")
    terasort.generate("3000", str(tmp_path / "records.txt")).run()
    data = (tmp_path / "records.txt").read_bytes()
    terasort.plan("3", str(tmp_path / "records.txt"), str(tmp_path / "out")).run()
    parts = [(tmp_path / "out" / name).read_bytes() for name in "123"]
    assert b"".join(parts) == b"".join(sorted(data[at : at + 100] for at in range(0, 300_000, 100)))
    assert all(80_000 < len(part) < 120_000 for part in parts)


def test_group_sort(tmp_path):
    group_sort = example("group_sort")
    group_sort.generate(tmp_path / "pairs.csv", 100)
    values = defaultdict(list)
    for key, value in table(tmp_path / "pairs.csv", ","):
        values[int(key)].append(int(value))
    expected = []
    for key, found in values.items():
        found.sort()
        expected += [(key, value, value - found[max(0, at - 1)]) for at, value in enumerate(found)]
    TestPlan(group_sort.plan(str(tmp_path / "pairs.csv"), str(tmp_path / "out.csv"))).expect(expected).run()


def test_hops(tmp_path):
    hops = example("pact_hops")
    hops.generate(tmp_path / "edges.csv")
    edges, expected, frontier = table(tmp_path / "edges.csv", ","), {}, {"0"}
    while frontier:
        expected |= dict.fromkeys(sorted(frontier, key=int), str(len(set(expected.values()))))
        frontier = {head for tail, head in edges if tail in frontier and head not in expected}
    hops.plan(str(tmp_path / "edges.csv"), "0", str(tmp_path / "out.csv")).run()
    assert table(tmp_path / "out.csv", ",") == list(expected.items())
    assert len(expected) > 10


@pytest.mark.parametrize(
    "name", ["pact_word_count", "tpch_q3", "web_log_analysis", "terasort", "group_sort", "pact_hops"]
)
def test_each_shows_a_result_with_no_arguments(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert len(capsys.readouterr().out.splitlines()) > 3
