"""With all the memory that it wants."""

import sys

import duckdb

events, users, output = sys.argv[1:]
duckdb.sql(
    """
    SELECT e.text[1], u.text[1], (e.text < u.text)::INT, count(*)
    FROM read_csv($1) AS e JOIN read_csv($2) AS u USING (key) GROUP BY ALL
    """,
    params=[events, users],
).write_csv(output, sep="\t", header=False)
