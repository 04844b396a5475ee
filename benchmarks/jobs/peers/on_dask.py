"""On bags' own scheduler, a pool of processes, and with `foldby`, which Dask advises over `groupby`."""

import sys
from operator import iadd

import dask.bag
from session_functions import count_sessions, time_of


def word_count(lines):
    return lines.map(lambda line: line.lower().split()).flatten().frequencies()


def add_time(times, click):
    times.append(click[1])
    return times


def sessions(lines):
    groups = lines.map(time_of).foldby(0, add_time, list, iadd, list)
    return groups.starmap(lambda user, times: (user, count_sessions(times)))


if __name__ == "__main__":
    source, output, work = sys.argv[1:]
    text = dask.bag.read_text(source, blocksize="8MB")
    # By default a process takes six tasks at once, which would leave a core idle with so few.
    with dask.config.set(chunksize=1):
        results = {"word_count": word_count, "sessions": sessions}[work](text)
        results.starmap("{}\t{}".format).to_textfiles(f"{output}/part-*")
