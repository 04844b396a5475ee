import sys
import zlib

import stratoflow as sf


def checksum(lines):
    return sum(zlib.crc32(line.encode()) for line in lines)


rows, output, work = sys.argv[1:]
with sf.Pipeline(memory="500MB") as p:
    lines = p.read_text(rows)
    if work == "sort":
        lines.sort(key=lambda line: line[:7]).write_text(output)
    elif work == "join":
        following = lines.key_by(lambda line: int(line[:7]) - 1)
        pairs = lines.key_by(lambda line: int(line[:7])).join(following)
        pairs.map_values(checksum).write_csv(output)
    else:
        lines.key_by(lambda line: "all").group_by_key().map_values(checksum).write_csv(output)
