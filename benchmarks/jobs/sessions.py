import sys

from session_functions import FUNCTIONS

import stratoflow as sf

clicks, output, values = sys.argv[1:]
parse, summarise = FUNCTIONS[values]
with sf.Pipeline() as p:
    p.read_text(clicks).map(parse).group_by_key().map_values(summarise).write_csv(output)
