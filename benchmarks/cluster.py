"""Times jobs on two one-core Ray nodes that are already up, against one machine and against Ray Data.

python -m benchmarks.cluster [--runs N] [NAME...]      # such as `sort`
"""

import argparse
import logging
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import stratoflow as sf
from benchmarks import data
from benchmarks.harness import digest_of
from benchmarks.jobs.session_functions import count_sessions, time_of
from tests.support.ray_cluster import RayCluster

MOST_OVER_LOCAL = 2
LEAST_OVER_RAY_DATA = 3
STORE_BYTES = 2 << 30


@data.dataset("records.txt")
def records(random: np.random.Generator) -> Iterator[str]:
    """1 GB of 100-byte rows, each starting with a different number."""
    noise = random.bytes(1 << 20).hex()
    for keys in np.split(random.permutation(10_000_000), 100):
        starts = random.integers(0, len(noise) - 100, len(keys)).tolist()
        yield "".join(
            f"{key:010}{noise[at : at + 89]}\n" for key, at in zip(keys.tolist(), starts, strict=True)
        )


def words_of(line: str) -> list[str]:
    return line.lower().split()


def sort_key(line: str) -> str:
    return line[:10]


def as_line(pair: tuple[Any, Any]) -> str:
    return f"{pair[0]} {pair[1]}"


def ray_word_count(lines: Any) -> Any:
    words = lines.flat_map(lambda row: [{"word": word} for word in words_of(row["text"])])
    return words.groupby("word").count().map(lambda row: {"text": as_line((row["word"], row["count()"]))})


def ray_sessions(lines: Any) -> Any:
    def summarise(group: dict[str, Any]) -> dict[str, Any]:
        return {"text": [as_line((group["user"][0], count_sessions(group["time"].tolist())))]}

    clicks = lines.map(lambda row: dict(zip(("user", "time"), time_of(row["text"]), strict=True)))
    return clicks.groupby("user").map_groups(summarise, batch_format="numpy")


def ray_sort(lines: Any) -> Any:
    return lines.map(lambda row: {"key": sort_key(row["text"]), **row}).sort("key").select_columns("text")


class Workload(NamedTuple):
    make_input: Callable[[Path], Path]
    ours: Callable[[Any], Any]
    ray_data: Callable[[Any], Any]
    ordered: bool = False


WORKLOADS = {
    "word count": Workload(
        data.english, lambda lines: lines.flat_map(words_of).frequencies().map(as_line), ray_word_count
    ),
    "sessions": Workload(
        data.clicks,
        lambda lines: lines.map(time_of).group_by_key().map_values(count_sessions).map(as_line),
        ray_sessions,
    ),
    "1 GB sort": Workload(records, lambda lines: lines.sort(key=sort_key), ray_sort, ordered=True),
}


def run_ours(workload: Workload, source: Path, output: Path, address: str | None) -> None:
    with sf.Pipeline(cluster=address) as p:
        workload.ours(p.read_text(source)).write_text(output)


def run_ray_data(workload: Workload, source: Path, output: Path) -> None:
    import ray.data  # only now, with the cluster's loopback settings in force

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    ray.data.DataContext.get_current().execution_options.preserve_order = workload.ordered
    lines = ray.data.read_text(str(source)).repartition(8)  # or one file would keep only one core busy
    workload.ray_data(lines).write_datasink(text_sink(output))


def text_sink(output: Path) -> Any:
    """Ray Data has none of its own, and its Parquet writer shuffles the batches within a large file."""
    from ray.data.datasource import BlockBasedFileDatasink, FilenameProvider

    class Parts(FilenameProvider):
        def get_filename_for_task(self, write_uuid: str, task_index: int) -> str:
            return f"part-{task_index:06}"

    class TextSink(BlockBasedFileDatasink):
        def write_block_to_file(self, block: Any, file: Any) -> None:
            file.write("\n".join([*block.to_arrow()["text"].to_pylist(), ""]).encode())

    return TextSink(str(output), filename_provider=Parts())


def measure(run: Callable[[Path], None], runs: int, ordered: bool) -> tuple[float, str]:
    seconds = []
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        output = Path(folder, "result")
        for _ in range(runs):
            shutil.rmtree(output, ignore_errors=True)
            began = time.perf_counter()
            run(output)
            seconds.append(time.perf_counter() - began)
        return statistics.median(seconds), digest_of(output, ordered)


def compare(sources: dict[str, Path], address: str, runs: int, peer_runs: int) -> Iterator[str]:
    def timed(name: str, run: Callable[..., None], count: int) -> tuple[float, str]:
        return measure(partial(run, WORKLOADS[name], sources[name]), count, WORKLOADS[name].ordered)

    def line(name: str, peer: str, measured: tuple[float, str], most_ratio: float) -> str:
        (seconds, digest), (peer_seconds, peer_digest) = ours[name], measured
        if digest != peer_digest:
            raise SystemExit(f"{name}: our result differs from that of {peer}")
        ratio = seconds / peer_seconds
        relation, target = (f"{x:.2f}x" if x >= 1 else f"{1 / x:.1f}x faster" for x in (ratio, most_ratio))
        verdict = "met" if ratio <= most_ratio else "MISSED"
        times = f"{name:12} {seconds:6.2f} s {peer:>12} {peer_seconds:7.2f} s"
        return f"{times}  {relation}  target {target}: {verdict}"

    # All of ours come first, since Ray Data's tasks and actors displace the workers that are warm.
    ours = {name: timed(name, partial(run_ours, address=address), runs) for name in sources}
    for name in sources:
        yield line(name, "one machine", timed(name, partial(run_ours, address=None), runs), MOST_OVER_LOCAL)
    for name in sources if peer_runs else ():
        yield line(name, "Ray Data", timed(name, run_ray_data, peer_runs), 1 / LEAST_OVER_RAY_DATA)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("only", nargs="*", help="run those whose names contain one of these")
    parser.add_argument("--runs", type=int, default=3, help="of ours; the median counts")
    parser.add_argument("--peer-runs", type=int, default=1, help="of Ray Data, which takes minutes")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "stratoflow-benchmark-data"))
    options = parser.parse_args()
    names = [name for name in WORKLOADS if not options.only or any(x in name for x in options.only)]
    if not names:
        parser.error(f"the names are {', '.join(map(repr, WORKLOADS))}")
    options.data.mkdir(parents=True, exist_ok=True)
    folder = options.data.resolve()
    with RayCluster(nodes=2, store_bytes=STORE_BYTES) as cluster:
        for address in cluster.address, None:  # so that the workers of both have started
            p = sf.Pipeline(2 if address is None else None, cluster=address)
            p.create(range(8)).map(lambda x: (time.sleep(0.3), x)).group_by_key().collect()
        sources = {name: WORKLOADS[name].make_input(folder) for name in names}
        for line in compare(sources, cluster.address, options.runs, options.peer_runs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
