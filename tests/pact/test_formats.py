"""Sources and sinks."""

import datetime
import gzip
import os
import random
import sys
from decimal import Decimal

import pytest

import stratoflow as sf
from stratoflow import pact
from tests.pact.support import in_order

NUMBERS = [(number * 37 % 101, number) for number in range(101)]


def read(format, parallelism=None):
    return pact.Source(format, parallelism=parallelism).to_collection(sf.Pipeline(workers=0)).collect()


def write(format, rows=NUMBERS, **options):
    options = {"overwrite": True, **options}
    return pact.Plan(pact.Sink(format, pact.Source(rows), **options)).run(sf.Pipeline(workers=0))


def saved(folder, content, name="input"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def files(folder):
    names = sorted(set(os.listdir(folder)) - {"_SUCCESS"}, key=int)
    assert names == [str(number + 1) for number in range(len(names))]
    return [[tuple(map(int, line.split(","))) for line in (folder / x).read_text().split()] for x in names]


def test_a_folder_is_read_without_its_hidden_files_and_other_folders(tmp_path, caplog):
    for name in "b", "a", "_log", ".swap":
        saved(tmp_path, f"{name}\r\n", name)
    for folder in "deeper", "year=2020":
        (tmp_path / folder).mkdir()
        saved(tmp_path / folder, folder)
    assert sorted(read(pact.TextInput(tmp_path / "**"))) == [("a",), ("b",), ("deeper",), ("year=2020",)]
    assert not caplog.messages
    assert read(pact.TextInput(tmp_path)) == [("a",), ("b",), ("year=2020",)]
    [message] = caplog.messages
    assert f"no subfolders, such as {tmp_path / 'deeper'}" in message


@pytest.mark.parametrize("beside", [(), ("_SUCCESS",), ("empty.txt",)])
def test_a_folder_whose_data_is_all_in_subfolders_is_an_error(tmp_path, beside):
    (tmp_path / "deeper").mkdir()
    saved(tmp_path / "deeper", "data")
    for name in beside:
        saved(tmp_path, "", name)
    with pytest.raises(sf.InputError, match=r"no data of its own.*deeper\. End its path in /\*\*"):
        read(pact.TextInput(tmp_path))
    assert read(pact.TextInput(tmp_path / "**")) == [("data",)]


@pytest.mark.parametrize("delimiter", [";", "<end>", "¶\n", "||", "aba"])
def test_each_record_is_read_once_wherever_the_splits_fall(tmp_path, delimiter):
    rng = random.Random(delimiter)
    text = "".join(rng.choice([delimiter, delimiter[0], delimiter[-1], "é", "x"]) for _ in range(60)) + "."
    path = saved(tmp_path, text)
    for parallelism in 1, 2, 7, 31:
        assert read(pact.TextInput(path, delimiter=delimiter), parallelism) == list(
            zip(text.split(delimiter))
        )


def test_text_is_decoded_and_parsed_and_none_skips_it(tmp_path):
    path = saved(tmp_path, "é=1\n# note\n".encode("cp1252"))
    parse = lambda line: None if line.startswith("#") else (line[0], int(line[2:]))
    assert read(pact.TextInput(path, parse, encoding="cp1252")) == [("é", 1)]


def test_chosen_columns_go_to_chosen_positions(tmp_path):
    path = saved(tmp_path, '1,"a,b",2020-02-29,1.50,ff\n2,,2021-03-01,2,10\n')
    fields = [(2, datetime.date), str | None, None, Decimal, (0, int), (4, lambda cell: int(cell, 16))]
    assert read(pact.CsvInput(path, fields)) == [
        (datetime.date(2020, 2, 29), "a,b", None, Decimal("1.50"), 1, 255),
        (datetime.date(2021, 3, 1), None, None, Decimal(2), 2, 16),
    ]
    assert read(pact.CsvInput(path, {3: float, 0: int})) == [(1.5, 1), (2.0, 2)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff1;a\r\n\r\n2;b", {}),
        ("1\ta\n\t\n2\tb\textra\n", {"delimiter": "\t"}),
        ("Report\n\nid, name\n1, a\n2, b\n", {"header": True}),
        ("1::a\n2::b\n", {"delimiter": "::"}),
        ("1,a$$2,b$$", {"delimiter": ",", "record_delimiter": "$$"}),
    ],
)
def test_delimiters_and_untidy_files(tmp_path, content, options):
    assert read(pact.CsvInput(saved(tmp_path, content), [int, str], **options)) == [(1, "a"), (2, "b")]


@pytest.mark.parametrize("count", [5, 3000])
@pytest.mark.parametrize(("bad", "problem"), [("7", "no such column"), ("7,x", "'x'")])
def test_a_bad_line_is_an_error_with_its_place_or_is_skipped_aloud(tmp_path, caplog, count, bad, problem):
    good = [f"{number},{number}" for number in range(count)]
    path = saved(tmp_path, "\n".join([*good[:3], bad, *good[3:]]))
    with pytest.raises(sf.InputError, match=f"input, line 4, column 2: .*{problem}.*lenient=True"):
        read(pact.CsvInput(path, [int, int]))
    pipeline = sf.Pipeline()
    firsts = pact.Map(lambda record: record[:1], pact.Source(pact.CsvInput(path, [int, int], lenient=True)))
    assert firsts.to_collection(pipeline).collect() == list(zip(range(count)))
    assert pipeline.last_report.counters["stratoflow", "skipped lines"] == 1
    assert caplog.messages == ["Bad lines that lenient inputs skipped: 1"]


def test_a_large_file_is_split_and_keeps_a_large_integer(tmp_path):
    rows = [(number, f"line\n{number}") for number in [*range(3000), 2**70]]
    path = saved(tmp_path, "".join(f'{number},"{text}"\n' for number, text in rows))
    assert read(pact.CsvInput(path, [int, str]), 3) == rows


def test_fixed_length_records(tmp_path):
    data = random.Random(1).randbytes(70)
    expected = [(data[at : at + 2], data[at + 2 : at + 7]) for at in range(0, 70, 7)]
    for parallelism in 1, 3, 16:
        assert read(pact.FixedLengthInput(saved(tmp_path, data), [2, 5]), parallelism) == expected
    assert read(pact.FixedLengthInput(saved(tmp_path, gzip.compress(data), "in.gz"), [2, 5]), 2) == expected
    with pytest.raises(sf.InputError, match="ends 3 bytes into record 11"):
        read(pact.FixedLengthInput(saved(tmp_path, data + b"abc"), [2, 5]), 3)


def test_a_generator_repeats_at_any_parallelism():
    make = lambda number, random: (number, random.random())
    once = read(pact.GeneratorInput(make, 2500, seed=1), 1)
    assert [number for number, _ in once] == list(range(2500))
    assert len({value for _, value in once}) == 2500
    assert read(pact.GeneratorInput(make, 2500, seed=1), 4) == once != read(pact.GeneratorInput(make, 2500))
    assert read(pact.GeneratorInput(make, 0)) == []


def test_a_command_must_end_with_an_accepted_code():
    command = [sys.executable, "-Sc", "print('a'); print('b'); raise SystemExit(3)"]
    assert read(pact.CommandInput(command, exit_codes=[0, 3])) == [("a",), ("b",)]
    with pytest.raises(sf.FunctionError, match="exit status 3"):
        read(pact.CommandInput(command))


def test_a_format_is_asked_once_and_each_split_is_a_task(tmp_path):
    class Ranges(pact.InputFormat):
        def splits(self, count):
            with open(tmp_path / "asked", "a") as log:
                print(count, file=log)
            return range(0, 50, 10)

        def read(self, start):
            return (None if number % 2 else number for number in range(start, start + 10))

    pipeline = sf.Pipeline(workers=2)
    assert pact.Source(Ranges(), parallelism=2).to_collection(pipeline).collect() == list(
        zip(range(0, 50, 2))
    )
    assert (tmp_path / "asked").read_text() == "2\n"
    assert pipeline.last_report.stages[0].tasks == 5


def test_an_output_format_gets_each_subtasks_number_and_records():
    class Gathers(pact.OutputFormat):
        def write(self, partition, records):
            return partition, list(records)

        def commit(self, receipts):
            self.receipts = receipts

    write(format := Gathers(), [1, 2, 3, 4], parallelism=2)
    assert format.receipts == [(0, [(1,), (2,)]), (1, [(3,), (4,)])]


def test_null_and_missing_fields_are_errors_unless_lenient(tmp_path):
    path = tmp_path / "out.csv"
    for rows, fields in ([(1, None)], None), ([(1,)], [1, 0]):
        with pytest.raises(sf.FunctionError, match=r"Sink.*null or missing"):
            write(pact.CsvOutput(path, fields), rows)
    assert not path.exists()
    write(pact.CsvOutput(path, [2, 0], lenient=True), [(1, 2, "a,b"), (3,), (None, 4, 5)])
    assert path.read_text() == '"a,b",1\n,3\n5,\n'


def test_other_delimiters_are_written_and_never_break_a_field(tmp_path):
    format = pact.CsvOutput(tmp_path / "out.txt", delimiter="::", record_delimiter=";")
    write(format, [(1, "a"), (2, "b")])
    assert format.path.read_text() == "1::a;2::b;"
    for text in "a;", "a:":
        with pytest.raises(sf.FunctionError, match="holds a delimiter"):
            write(format, [(text, 1)])


def test_text_is_rendered_as_str_or_bytes(tmp_path):
    path = tmp_path / "out.txt"
    write(pact.TextOutput(path, lambda record: record[0], delimiter=";"), [("é",), (b"b",)])
    assert path.read_text() == "é;b;"
    with pytest.raises(sf.OutputError, match="7 cannot be written as text"):
        write(pact.TextOutput(tmp_path / "other.txt", lambda record: record[0]), [(7,)])


def test_text_and_parquet_come_back(tmp_path):
    write(pact.TextOutput(tmp_path / "lines.gz", encoding="utf-16"), ["é", 2])
    assert gzip.decompress((tmp_path / "lines.gz").read_bytes()).decode("utf-16") == "é\n2\n"
    rows = [(number, None if number % 2 else "even", [0.5], b"\0") for number in range(24)]
    write(pact.ParquetOutput(tmp_path / "table"), rows, parallelism=12)
    assert read(pact.ParquetInput(tmp_path / "table")) == rows


def test_one_subtask_writes_one_file_over_a_file_or_inside_a_folder(tmp_path):
    write(pact.CsvOutput(path := saved(tmp_path, "old")), [(1, 2)], parallelism=1)
    assert path.read_text() == "1,2\n"
    write(pact.CsvOutput(tmp_path), [(3, 4)], parallelism=1)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"input": "1,2\n", "1": "3,4\n"}


def test_several_subtasks_write_numbered_files_and_leave_none_of_an_earlier_run(tmp_path):
    for parallelism in 4, 2, 1:
        write(pact.CsvOutput(tmp_path / "out"), parallelism=parallelism)
        written = files(tmp_path / "out")
        assert (len(written), in_order(sum(written, []))) == (parallelism, in_order(NUMBERS))  # noqa: RUF017


def test_a_sink_overwrites_only_when_asked(tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    sink = pact.Sink(pact.CsvOutput(tmp_path / "out.csv"), pact.Source([(1,)]))
    with pytest.raises(sf.OutputError, match="overwrite=True"):
        pact.Plan(sink).run()
    assert (tmp_path / "out.csv").read_text() == "precious"


def test_a_parallel_sink_replaces_neither_a_file_nor_someones_folder(tmp_path):
    path = saved(tmp_path, "mine", "1")
    with pytest.raises(sf.OutputError, match="is a file"):
        write(pact.CsvOutput(path), parallelism=2)
    with pytest.raises(sf.OutputError, match="not part of a dataset"):
        write(pact.CsvOutput(tmp_path), parallelism=2)
    assert path.read_text() == "mine"


def test_ordered_files(tmp_path):
    def written(**options):
        write(pact.CsvOutput(tmp_path / "out"), **options)
        found = files(tmp_path / "out")
        assert (len(found), all(found)) == (3, True)
        assert in_order(row for part in found for row in part) == in_order(NUMBERS)
        return found

    whole = written(order=pact.descending(0), parallelism=3)
    assert [row for part in whole for row in part] == sorted(NUMBERS, reverse=True)
    assert all(part == sorted(part) for part in written(local_order=0, parallelism=3))
    low, middle, high = ranges = written(range_by=0, local_order=1, parallelism=3)
    assert max(low) < min(middle) < max(middle) < min(high)
    assert all(part == sorted(part, key=lambda row: row[1]) for part in ranges)
    keys = lambda parts: [[key for key, _ in part] for part in parts]
    assert keys(written(order=0, boundaries=[2, 99.5])) == [[0, 1], list(range(2, 100)), [100]]
    down = keys(written(range_by=pact.descending(0), boundaries=[99, 0]))
    assert list(map(sorted, down)) == [[100], list(range(1, 100)), [0]]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"order": 0, "local_order": 1}, "order excludes"),
        ({"boundaries": [1]}, "values of the fields"),
        ({"order": 0, "boundaries": [2, 1]}, "not in the order"),
        ({"order": 0, "boundaries": [1], "parallelism": 3}, "one boundary fewer"),
        ({"order": 2}, "beyond the record"),
    ],
)
def test_a_wrong_order_is_refused(tmp_path, options, problem):
    with pytest.raises(sf.PlanError, match=problem):
        write(pact.CsvOutput(tmp_path / "out"), **options)


@pytest.mark.parametrize("ending", ["\n", ";;"])
def test_bad_lines_go_to_rejects_once(tmp_path, ending):
    path, p = saved(tmp_path, ending.join(["1,a", "x,b", "3", "4,d"])), sf.Pipeline(workers=0)
    format = pact.CsvInput(path, [int, str], delimiter=",", record_delimiter=ending)
    source = pact.Source(format, rejects=(rejects := p.rejects()))
    for parallelism in 1, 2:
        sink = pact.Sink(pact.CsvOutput(tmp_path / f"out{parallelism}"), source)
        pact.Plan(sink, parallelism=parallelism).run()
    assert (tmp_path / "out1").read_text() == "1,a\n4,d\n"
    assert [reject.record.removesuffix(ending) for reject in rejects.collect()] == ["x,b", "3"]
    assert all(reject.place.startswith(str(path)) for reject in rejects.collect())


def test_lines_that_parse_fails_on_go_to_rejects(tmp_path):
    format = pact.TextInput(saved(tmp_path, b"1\nx\n\xff\n"), lambda line: (int(line),))
    rejects = sf.Pipeline(workers=0).rejects()
    assert pact.Source(format, rejects=rejects).to_collection().collect() == [(1,)]
    assert sorted(reject.record for reject in rejects.collect()) == ["\\xff", "x"]
    with pytest.raises(sf.PlanError, match="only for a format that is read from files"):
        pact.Source([1], rejects=rejects)
