import sys

import stratoflow as sf

text, output = sys.argv[1:]
with sf.Pipeline() as p:
    p.read_text(text).flat_map(lambda line: line.lower().split()).frequencies().write_csv(output)
