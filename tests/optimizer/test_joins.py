"""Every strategy gives the rows of a plain loop, and is carried out as it is named."""

import random

import pytest

import stratoflow as sf
from tests.optimizer.support import checked, plan_of

HOWS = "inner", "left", "right", "outer", "semi", "anti"
STRATEGIES = "broadcast", "repartition", "merge", "sharded", "bloom", "map_side"
CHANCE = random.Random(7)
FEW = [(CHANCE.choice([None, *range(20)]), f"few {i}") for i in range(30)]
MANY = [(CHANCE.choice([None, 3, 3, 3, *range(10, 60)]), (i, "many")) for i in range(400)]


def by_loop(lefts, rights, how):
    found = []
    for key, left in lefts:
        matches = [right for other, right in rights if other == key]
        if how in ("semi", "anti"):
            found += [(key, left)] * (bool(matches) == (how == "semi"))
        else:
            found += [(key, (left, right)) for right in matches or [None] * (how in ("left", "outer"))]
    if how in ("right", "outer"):
        found += [(key, (None, right)) for key, right in rights if all(key != other for other, _ in lefts)]
    return sorted(found, key=repr)


def joined(lefts, rights, how="inner", options=None, **arguments):
    p = sf.Pipeline(workers=0, **(options or {"partitions": 2}))
    result = p.create(lefts).join(p.create(rights), how, **arguments)
    assert sorted(result.collect(), key=repr) == by_loop(lefts, rights, how)
    return plan_of(result)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("how", HOWS)
def test_strategies_agree(how, strategy):
    if how == "outer" and strategy in ("broadcast", "sharded", "map_side"):
        with pytest.raises(sf.StratoflowError, match="full outer"):
            joined(FEW, MANY, how, strategy=strategy)
        return
    joined(FEW, MANY, how, strategy=strategy)
    joined(MANY, FEW, how, strategy=strategy)


@pytest.mark.parametrize("strategy", ["merge", "sharded", "bloom"])
@pytest.mark.parametrize(
    ("lefts", "rights"),
    [
        ([], FEW),
        (FEW, []),
        ([(None, 1), (None, 2)], [(None, 3)]),
        ([(1, "a"), ("1", "b"), ((1, None), "c"), (2.5, "d")], [(1, 0), ((1, None), 1), (2.5, 2), (b"1", 3)]),
        ([((1, "a"), 0), ((1, "b"), 1), (None, 2)], [((1, "b"), [3]), ((2, "b"), [])]),
    ],
    ids=["no left", "no right", "only None", "mixed types", "tuples"],
)
def test_odd_keys_and_empty_sides(lefts, rights, strategy):
    joined(lefts, rights, "left", {"partitions": 1}, strategy=strategy)


@pytest.mark.parametrize("how", ["outer", "semi"])
def test_a_merge_takes_keys_of_any_size(how):
    lefts = [(key, i) for i, key in enumerate([1] * 3 + [2] * 900 + list(range(5, 600)))]
    rights = [(key, "x" * 30) for key in [1] * 1500 + [2] * 3 + list(range(400, 900))]
    plan = joined(lefts, rights, how, {"memory": "200KB"}, strategy="merge")
    assert any(stage["actual"]["spilled_bytes"] for stage in plan.stages)


def test_a_merge_reuses_the_order_of_its_inputs_and_hands_it_on():
    def build(p):
        lefts, rights = (p.create([(i * step % 50, i) for i in range(200)]) for step in (7, 11))
        pairs = lefts.sort(key=lambda x: x[0]).join(rights.sort(key=lambda x: x[0]), strategy="merge")
        return pairs.group_by_key().map_values(sorted)

    plan = checked(build, partitions=2)
    assert [node["name"] for node in plan.all("sort")] == ["sort", "sort"]
    assert plan.one("group")["local_strategy"] == "group (already sorted)"


@pytest.mark.parametrize(
    ("lefts", "rights", "how", "expected"),
    [
        (FEW, MANY, "inner", ["copied", "cut"]),
        (MANY, FEW, "inner", ["cut", "copied"]),
        (FEW, MANY, "left", ["cut", "copied"]),
    ],
)
def test_shards_meet_copies(lefts, rights, how, expected):
    join = joined(lefts, rights, how, strategy="sharded", shards=3).one("join")
    assert [edge["shards"] for edge in join["predecessors"]] == expected
    assert join["parallelism"] == 2 * 3


@pytest.mark.parametrize("rate", [0.3, 0.01])
def test_a_bloom_filter_keeps_most_unmatched_rows_out_of_the_shuffle(rate):
    p = sf.Pipeline(workers=0, partitions=2)
    few, many = (p.create([(key, 0) for key in range(0, 20_000, step)]) for step in (20, 1))
    result = many.join(few, "left", "bloom", expected_keys=1000, false_positive_rate=rate)
    assert len(result.collect()) == 20_000
    [passed] = (x["actual"]["rows"] for x in plan_of(result).all("bloom") if "pass" in x["description"])
    assert (passed - 1000) / 19_000 == pytest.approx(rate, rel=0.5)


@pytest.mark.parametrize(
    ("strategy", "how", "expected"),
    [
        ("broadcast", "inner", ["forward", "broadcast"]),
        ("broadcast", "right", ["broadcast", "forward"]),
        ("map_side", "inner", ["broadcast", "forward"]),
        ("reduce_side", "inner", ["hash", "hash"]),
    ],
)
def test_names_say_which_side_is_shipped(strategy, how, expected):
    plan = joined(FEW, MANY, how, strategy=strategy)
    assert plan.ships(plan.one("join")) == expected


@pytest.mark.parametrize(("using", "sign"), [("skewed", "cut into shards"), ("bloom", "Bloom filter")])
def test_pig_names_them_too(using, sign, tmp_path):
    from tests.support import processes

    (tmp_path / "rows.tsv").write_text("1\ta\n2\tb\n\tc\n")
    loads = "".join(f"{alias} = LOAD 'rows.tsv' AS (k:int, v);" for alias in "ab")
    script = f"{loads} c = JOIN a BY k LEFT, b BY k USING '{using}'; EXPLAIN c; DUMP c;"
    output = processes.run(
        tmp_path, f"from stratoflow.cli import main; main(['pig', '-e', {script!r}])"
    ).stdout
    assert sign in output
    assert {"(1,a,1,a)", "(2,b,2,b)", "(,c,,)"} == {line for line in output.split() if line.count(",") == 3}


def test_a_key_whose_rows_come_in_runs_is_not_taken_for_a_rare_one(tmp_path):
    (tmp_path / "orders.txt").write_text("".join(f"{order}\n" for order in range(200_000)))
    (tmp_path / "items.txt").write_text("".join(f"{order}\n" * 4 for order in range(200_000)))
    p = sf.Pipeline(workers=0)
    orders, items = p.read_text(tmp_path / "orders.txt"), p.read_text(tmp_path / "items.txt")
    join = plan_of(orders.join_on(items, lambda line: line)).one("join")
    assert 200_000 < join["estimates"]["rows"] < 3_200_000
