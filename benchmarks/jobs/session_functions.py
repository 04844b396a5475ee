"""The same functions for every contender. A session ends after half an hour without a click."""


def time_of(line):
    user, time, _page = line.split("\t")
    return user, int(time)


def time_and_page_of(line):
    user, time, page = line.split("\t")
    return user, (int(time), page)


def count_sessions(times):
    sessions, last = 0, None
    for time in sorted(times):
        if last is None or time - last > 1800:
            sessions += 1
        last = time
    return sessions


def count_landing_pages(clicks):
    pages, last = set(), None
    for time, page in sorted(clicks):
        if last is None or time - last > 1800:
            pages.add(page)
        last = time
    return len(pages)


FUNCTIONS = {"int": (time_of, count_sessions), "tuple": (time_and_page_of, count_landing_pages)}
