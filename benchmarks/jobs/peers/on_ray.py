"""With functions of whole batches, as Ray Data advises, on a node that the program starts."""

import logging
import os
import sys
from collections import Counter

import numpy as np
from session_functions import count_sessions, time_of

from tests.support.ray_cluster import RayCluster


def word_count(lines):
    def count(batch):
        counts = Counter(word for line in batch["text"] for word in line.lower().split())
        return {"key": list(counts), "count": list(counts.values())}

    return lines.map_batches(count, batch_size=None).groupby("key").sum("count")


def sessions(lines):
    def parse(batch):
        users, times = zip(*map(time_of, batch["text"]), strict=True)
        return {"key": list(users), "time": np.array(times)}

    def summarise(group):
        return {"key": group["key"][:1], "count": np.array([count_sessions(group["time"].tolist())])}

    clicks = lines.map_batches(parse, batch_size=None)
    return clicks.groupby("key").map_groups(summarise, batch_format="numpy")


source, output, work = sys.argv[1:]
cores = os.cpu_count()
with RayCluster(nodes=1, cores=cores, store_bytes=2 << 30) as cluster:
    import ray.data  # only now, with the cluster's loopback settings in force

    ray.init(cluster.address, logging_level=logging.ERROR)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    ray.data.DataContext.get_current().enable_progress_bars = False
    text = ray.data.read_text(source).repartition(2 * cores)  # or one file would keep only one core busy
    results = {"word_count": word_count, "sessions": sessions}[work](text)
    with open(output, "w", encoding="utf-8") as file:  # Ray Data has no sink for plain text
        for batch in results.iter_batches(batch_size=None):
            file.writelines(map("{}\t{}\n".format, *batch.values()))
