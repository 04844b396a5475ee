import sys
from collections import Counter, defaultdict
from pathlib import Path


def cells(path, separator):
    with open(path) as lines:
        yield from (line.rstrip("\n").split(separator) for line in lines)


def totals(pairs):
    sums = Counter()
    for key, value in pairs:
        sums[key] += int(value)
    return list(sums.items())


def statements(script, pairs):
    rows = [(k, int(v)) for k, v in cells(pairs, "\t")]
    for n, statement in enumerate(Path(script).read_text().splitlines()):
        if "GROUP" in statement:
            rows = totals(rows)
        elif "FOREACH" in statement:
            rows = [(k, (v * 3 + n) % 1000003) for k, v in rows]
        elif "FILTER" in statement:
            rows = [(k, v) for k, v in rows if v % 997 != n]
    return rows


def files(folder):
    return totals(row for path in Path(folder).iterdir() for row in list(cells(path, ","))[1:])


def columns(table):
    rows = cells(table, ",")
    yield next(rows)
    yield from ([row[1] + row[2], *row[1:]] for row in rows if int(row[7]) < 5000)


def sums(table):
    groups = defaultdict(list)
    for key, *numbers in cells(table, ","):
        groups[int(key) % 100].append(map(int, numbers))
    return ([key, *map(sum, zip(*rows, strict=True))] for key, rows in groups.items())


*paths, output, work = sys.argv[1:]
results = {"statements": statements, "files": files, "columns": columns, "sums": sums}[work](*paths)
with open(output, "w") as file:
    file.writelines("\t".join(map(str, row)) + "\n" for row in results)
