import sys

from session_functions import count_sessions
from unlifted_functions import click_of, collatz_steps, words_of

import stratoflow as sf

WORK = {
    "word_count": lambda lines: lines.flat_map(words_of).frequencies(),
    "sessions": lambda lines: lines.map(click_of).group_by_key().map_values(count_sessions),
    "collatz": lambda lines: lines.map(collatz_steps),
}

source, output, work = sys.argv[1:]
with sf.Pipeline() as p:
    WORK[work](p.read_text(source)).write_csv(output)
