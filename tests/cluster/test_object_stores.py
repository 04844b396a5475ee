"""Paths that are URIs, against an S3 server that the tests start on loopback."""

import json
import os
import signal

import pytest
from pyarrow import fs

import stratoflow as sf
from tests.support import processes
from tests.support.values import opaque

ROWS = [{"day": index % 3, "name": f"n,{index}", "size": index / 2} for index in range(300)]


@pytest.fixture(scope="module")
def server():
    from moto.server import ThreadedMotoServer

    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    endpoint = f"127.0.0.1:{moto.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.delenv("AWS_SESSION_TOKEN", raising=False)
        for name in "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3":
            patch.setenv(name, f"http://{endpoint}")
        for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
            patch.setenv(name, "dummy")
        patch.setenv("AWS_REGION", "us-east-1")
        yield fs.S3FileSystem(
            endpoint_override=endpoint, scheme="http", region="us-east-1", allow_bucket_creation=True
        )
    moto.stop()


class Bucket:
    def __init__(self, server):
        self._server, self._name = server, f"bucket-{os.urandom(4).hex()}"
        server.create_dir(self._name)

    def __truediv__(self, key):
        return f"s3://{self._name}/{key}"

    def put(self, key, text):
        with self._server.open_output_stream(f"{self._name}/{key}") as file:
            file.write(text.encode())

    def get(self, key):
        return self._server.open_input_stream(f"{self._name}/{key}").read().decode()

    def delete(self, key):
        self._server.delete_file(f"{self._name}/{key}")

    def objects(self):
        found = self._server.get_file_info(fs.FileSelector(self._name, recursive=True))
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)

    def holds_only(self, dataset):
        parts = json.loads(self.get(f"{dataset}/_SUCCESS"))["parts"]
        return self.objects() == sorted(f"{dataset}/{name}" for name in ["_SUCCESS", *parts])


@pytest.fixture
def bucket(server):
    return Bucket(server)


def write(values, path, parts=2, **options):
    with sf.Pipeline() as p:
        p.create(values, partitions=parts).write_text(path, **options)


def lines_of(path):
    return sf.Pipeline().read_text(path).collect()


@pytest.mark.parametrize(
    ("kind", "name"), [("json", "a.jsonl.gz"), ("parquet", "a"), ("parquet", "a.parquet"), ("avro", "a b")]
)
def test_rows_come_back(bucket, kind, name):
    with sf.Pipeline(partitions=3) as p:
        getattr(p.create(ROWS), f"write_{kind}")(bucket / name)
    assert getattr(sf.Pipeline(partitions=3), f"read_{kind}")(bucket / name).collect() == ROWS


def test_one_file_is_cut_into_splits_and_appended_to(bucket):
    for mode in "error", "append":
        with sf.Pipeline(partitions=2) as p:
            p.create([{"a": "x\ny", "b": str(index)} for index in range(50)]).write_csv(
                bucket / "t.csv", mode=mode
            )
    assert bucket.objects() == ["t.csv"]
    assert bucket.get("t.csv").count("a,b") == 1
    found = sf.Pipeline(partitions=4).read_csv(bucket / "t.csv").collect()
    assert found == [{"a": "x\ny", "b": str(index)} for index in range(50)] * 2


def test_globs_and_missing_paths(bucket):
    for key in "logs/1/a.txt", "logs/2/b.txt", "logs/2/c.csv", "logs/_tmp/d.txt":
        bucket.put(key, key)
    assert (
        lines_of(bucket / "logs/*/*.txt") == lines_of(bucket / "**/*.txt") == ["logs/1/a.txt", "logs/2/b.txt"]
    )
    with pytest.raises(sf.InputError, match="does not exist"):
        lines_of(bucket / "log")
    with pytest.raises(sf.OutputError, match="does not exist"):
        write([1], "s3://no-such-bucket/out")


def test_file_uris_and_unknown_schemes(tmp_path):
    write(["a"], (tmp_path / "a b.txt").as_uri())
    assert lines_of(tmp_path / "a b.txt") == lines_of((tmp_path / "a b.txt").as_uri()) == ["a"]
    with pytest.raises(sf.PlanError, match="s3://"):
        lines_of("unknown://a/b")


def test_overwriting_its_own_input_leaves_no_stale_parts(bucket):
    write(range(10), bucket / "out", parts=5)
    with pytest.raises(sf.OutputError, match="already exists"):
        write([1], bucket / "out")
    with sf.Pipeline() as p:
        p.read_text(bucket / "out").map(lambda x: int(x) + 1).write_text(bucket / "out", mode="overwrite")
    write([11], bucket / "out", mode="append")
    assert lines_of(bucket / "out") == list(map(str, range(1, 12)))
    assert bucket.holds_only("out")


def test_partitions_are_replaced_one_by_one(bucket):
    for rows, mode in (ROWS, "error"), ([{"day": 1, "name": "new", "size": 0.0}], "replace_partitions"):
        with sf.Pipeline() as p:
            p.create(rows).write_parquet(bucket / "out", partition_by="day", mode=mode)
    found = sf.Pipeline().read_parquet(bucket / "out").map(lambda row: (row["day"], row["name"])).collect()
    assert sorted(found) == sorted([(1, "new"), *((x["day"], x["name"]) for x in ROWS if x["day"] != 1)])


def test_a_folder_that_is_no_dataset_is_left_alone(bucket):
    bucket.put("out/thesis.tex", "years of work")
    with pytest.raises(sf.OutputError, match=r"thesis\.tex"):
        write([1], bucket / "out", mode="overwrite")
    assert bucket.objects() == ["out/thesis.tex"]


def test_a_run_commits_all_its_sinks_or_none(bucket):
    write(["old"], bucket / "a")
    with pytest.raises(sf.FunctionError), sf.Pipeline() as p:
        p.create(["new"]).write_text(bucket / "a", mode="overwrite")
        p.create(["new"]).write_text(bucket / "b.txt")
        p.create(range(-500, 1)).map(opaque(lambda x: 1 / x)).write_text(bucket / "c")
    assert lines_of(bucket / "a") == ["old"]
    assert bucket.holds_only("a")


KILLED = """
import os, signal, sys, stratoflow as sf
from stratoflow.formats.files import remote

die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[2] == "before":
    from stratoflow.formats.files.remote_staging import RemoteStaging
    RemoteStaging.commit = die
else:
    remote.remove_file = die
with sf.Pipeline(workers=0) as p:
    p.create(["new", "new"], partitions=2).write_text(sys.argv[1], mode="overwrite")
"""


@pytest.mark.parametrize(
    ("old", "when"), [("ours", "before"), ("theirs", "before"), ("theirs", "after"), (None, "before")]
)
def test_a_driver_killed_around_its_commit(bucket, tmp_path, old, when):
    if old == "ours":
        write(["old"], bucket / "out")
    elif old == "theirs":
        bucket.put("out/part-r-00000", "old\n")
        bucket.put("out/_SUCCESS", "")
    assert processes.run(tmp_path, KILLED, bucket / "out", when).returncode == -signal.SIGKILL
    for path in bucket / "out", bucket / "out/part-*":
        if old is None:
            with pytest.raises(sf.InputError, match="has not finished"):
                lines_of(path)
        else:
            assert lines_of(path) == (["old"] if when == "before" else ["new", "new"])
    write(["newer"], bucket / "out", mode="overwrite" if old else "error")
    assert lines_of(bucket / "out") == ["newer"]
    assert bucket.holds_only("out")


def test_files_added_or_removed_by_others_are_noticed(bucket):
    write(["a", "b"], bucket / "out")
    bucket.put("out/uploaded.txt", "c")
    assert lines_of(bucket / "out") == ["a", "b", "c"]
    bucket.delete(next(key for key in bucket.objects() if "part-" in key))
    with pytest.raises(sf.InputError, match="listed in _SUCCESS"):
        lines_of(bucket / "out")


def test_a_cluster_reads_recovers_and_writes_there(bucket, on_cluster):
    bucket.put("in.txt", "a b\nb c\n" * 100)
    with on_cluster(recovery=bucket / "recovery") as p:
        words = p.read_text(bucket / "in.txt").flat_map(str.split).via("file")
        words.frequencies().map(str).write_text(bucket / "out")
    assert sorted(lines_of(bucket / "out")) == ["('a', 100)", "('b', 200)", "('c', 100)"]
    bucket.delete("in.txt")
    assert bucket.holds_only("out")


def test_pig_loads_and_stores_there_when_told_to(bucket, tmp_path):
    from stratoflow import pig

    bucket.put("in/a", "x\t1\ny\t2\n")
    script = """
        a = LOAD '/data/in' AS (name:chararray, n:int);
        STORE a INTO '/data/middle' USING PigStorage(',', '-schema');
        b = LOAD '/data/middle' USING PigStorage(',');
        c = FOREACH b GENERATE name, n * 2;
        STORE c INTO '/data/out';
    """
    pig.run(script, paths={"/data": bucket / ""})
    assert lines_of(bucket / "out") == ["x\t2", "y\t4"]
    with pytest.raises(sf.StratoflowError, match="only LOAD and STORE"):
        pig.run("rmf /data/out", paths={"/data": bucket / ""})


def test_a_pact_plan_reads_and_writes_in_order(bucket):
    from stratoflow import pact

    bucket.put("in.csv", "".join(f"{number * 7 % 44}\n" for number in range(44)))
    for parallelism in 11, 2:
        numbers = pact.Source(pact.CsvInput(bucket / "in.csv", [int]))
        output = pact.CsvOutput(bucket / "out")
        pact.Plan(pact.Sink(output, numbers, order=0, parallelism=parallelism, overwrite=True)).run()
        written = pact.Source(pact.CsvInput(bucket / "out", [int]))
        assert written.to_collection().collect() == list(zip(range(44)))
        assert len(bucket.objects()) == parallelism + 2
    with pytest.raises(sf.OutputError, match="is a file"):
        pact.Plan(pact.Sink(pact.CsvOutput(bucket / "in.csv"), numbers, parallelism=2, overwrite=True)).run()
