"""Functions behave as written."""

import dataclasses
import subprocess
import sys
from pathlib import PurePath

import pytest

import stratoflow as sf
from tests.support import processes
from tests.support.values import opaque, unchanged


def recorder(path):
    def record(value):
        with open(path, "a") as file:
            file.write(f"{value}\n")
        return value

    return record


def test_a_closure_is_captured_when_its_step_is_added(p):
    numbers, lifted, looped, table = p.create([1]), [], [], [0]
    for factor in range(3):
        table[0] = factor
        lifted.append(numbers.map(lambda x: x * factor))  # noqa: B023
        looped.append(numbers.map(opaque(lambda x: x * table[0])))
    assert [each.collect() for each in lifted + looped] == [[0], [1], [2]] * 2


def test_a_function_with_effects_is_called_once_a_record(p, tmp_path):
    # The last row overflows a lifted step before the function, and another after it.
    values = [*range(2000), 2**62]
    seen = p.create(values).map(lambda x: x * 4).map(recorder(tmp_path / "calls"))
    small = seen.filter(lambda x: x < 2**63).map(lambda x: (x % 5, x)).reduce_by_key(max).values()
    small.map(lambda x: x * 2**62).write_text(tmp_path / "a")
    seen.filter(lambda x: False).write_text(tmp_path / "b")
    count = seen.count()
    p.run()
    assert sorted(map(int, (tmp_path / "calls").read_text().split())) == [x * 4 for x in values]
    assert count.get() == len(values)


def test_a_cache_is_computed_once(p, tmp_path):
    cached = p.create(range(50)).map(recorder(tmp_path / "calls")).map(lambda x: (x, -x)).cache()
    assert cached.keys().sum().get() == -cached.values().sum().get() == sum(range(50))
    assert len(cached.join(cached).collect()) == len((tmp_path / "calls").read_text().split()) == 50


def test_results_run_only_what_they_need(p, tmp_path):
    numbers = p.create(range(20_000)).map(lambda x: x * 2)
    numbers.write_text(tmp_path / "pending")
    assert numbers.map(recorder(tmp_path / "calls")).take(3) == [0, 2, 4]
    assert (tmp_path / "calls").read_text().split() == ["0", "2", "4"]
    assert not (tmp_path / "pending").exists()


def test_changing_a_record_affects_no_other_branch(p):
    def spoil(record):
        record.append("spoilt")
        return len(record)

    original = [[1], [2]]
    lists = p.create(original).map(unchanged)
    assert lists.map(spoil).union(lists.map(len)).collect() == [2, 2, 1, 1]
    assert lists.cross(p.create([0, 0])).map(lambda pair: spoil(pair[0])).collect() == [2] * 4
    assert original == [[1], [2]]


def test_each_key_folds_from_its_own_start(p):
    def add(items, item):
        items.append(item)
        return items

    folded = p.create([(1, "a"), (2, "b"), (1, "c")]).fold_by_key([], add, lambda a, b: a + b)
    assert {key: sorted(items) for key, items in folded.collect()} == {1: ["a", "c"], 2: ["b"]}


def test_a_group_acts_as_a_list(p):
    def use(values):
        seen = [
            sum(values),
            sum(values),
            len(values),
            values[-1],
            values[1:3],
            7 in values,
            list(values) == values,
        ]
        values.sort(reverse=True)
        return [*seen, values[0], (values + [0])[-1]]  # noqa: RUF005

    [(_, found)] = p.create((0, x) for x in range(3000)).group_by_key().map_values(use).collect()
    assert found == use(list(range(3000)))


def test_the_optimizer_adds_no_error(p):
    texts = p.create([(1, "5"), (2, "junk"), (3, "0"), (4, "20")])
    matched = texts.join(p.create([(1, None), (4, None)])).filter(lambda row: 100 // int(row[1][0]) > 10)
    assert matched.keys().collect() == [1]
    guarded = texts.filter(lambda row: row[1].isdigit()).filter(
        lambda row: int(row[1]) and 10 / int(row[1]) > 1
    )
    assert guarded.keys().collect() == [1]


def test_an_escaping_stop_iteration_is_an_error(p):
    with pytest.raises(sf.FunctionError) as caught:
        p.create([1, 2]).map(lambda x: next(iter([]))).collect()
    assert isinstance(caught.value.__cause__, StopIteration)


@pytest.mark.parametrize("result", ["text", b"bytes", {"a": 1}])
def test_flat_map_refuses_to_take_apart(p, result):
    with pytest.raises(sf.FunctionError, match=f"returned a {type(result).__name__}"):
        p.create([result]).flat_map(lambda x: x).collect()


SCRIPT = """
import dataclasses, stratoflow as sf

@dataclasses.dataclass(frozen=True)
class Word:
    text: str
    def shout(self):
        return self.text.upper() + SUFFIX

SUFFIX = "!"
with sf.Pipeline(workers=2) as p:
    words = p.create(["a", "b", "a"]).map(lambda x: Word(x)).union(p.create([None])).filter(bool).distinct()
    found = words.collect()
SUFFIX = "?"
print(sorted(word.shout() for word in found), all(type(word) is Word for word in found))
"""


def test_scripts_need_no_main_guard_and_may_come_on_stdin(tmp_path):
    from_file = processes.run(tmp_path, SCRIPT)
    from_stdin = subprocess.run([sys.executable, "-"], input=SCRIPT, capture_output=True, text=True)
    for result in from_file, from_stdin:
        assert (result.stdout, result.stderr) == ("['A?', 'B?'] True\n", "")


def test_an_object_is_taken_as_it_is_when_it_is_yielded_or_emitted(p):
    @dataclasses.dataclass
    class Tally:
        count: int = 0

    def refilling(n):
        flat, nested, tally = {}, {"seen": []}, Tally()
        for tally.count in range(n):
            flat["count"] = tally.count
            nested["seen"].append(tally.count)
            yield flat, nested, tally

    def emitting(n, emit):
        for each in refilling(n):
            emit(each)

    class Refilling(sf.InputFormat):
        def read(self, split):
            return refilling(3)

    expected = [({"count": n}, {"seen": list(range(n + 1))}, Tally(n)) for n in range(3)]
    three = p.create([3])
    assert three.flat_map(refilling).collect() == three.parallel_do(emitting).collect() == expected
    assert p.read(Refilling()).collect() == expected


@pytest.mark.parametrize(
    "change", [lambda table: table.pop("b"), lambda table: table["a"].seen.append(1)], ids=["whole", "part"]
)
def test_changing_a_side_input_is_an_error(p, change):
    Entry = dataclasses.make_dataclass("Entry", ["seen", "path"])
    table = p.create([(key, Entry([], PurePath(key, key))) for key in "ab"]).as_dict()
    assert p.create("ab").map(lambda key: str(table.get()[key].path)).collect() == ["a/a", "b/b"]
    with pytest.raises(sf.FunctionError, match="changed the side input as_dict at"):
        p.create([0]).map(lambda _: bool(change(table.get()))).collect()
