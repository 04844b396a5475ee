"""The same work with all the rows in memory."""

import sys
import zlib


def checksum(lines):
    return sum(zlib.crc32(line.encode()) for line in lines)


rows, output, work = sys.argv[1:]
with open(rows, encoding="utf-8") as file:
    lines = [line.rstrip("\n") for line in file]
if work == "sort":
    results = sorted(lines, key=lambda line: line[:7])
elif work == "join":
    following = {int(line[:7]) - 1: line for line in lines}
    keyed = ((int(line[:7]), line) for line in lines)
    results = [f"{key}\t{checksum((line, following[key]))}" for key, line in keyed if key in following]
else:
    results = [f"all\t{checksum(lines)}"]
with open(output, "w", encoding="utf-8") as file:
    file.writelines(f"{line}\n" for line in results)
