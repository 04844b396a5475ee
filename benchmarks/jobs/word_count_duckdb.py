import sys

import duckdb

text, output = sys.argv[1:]
options = "columns={line: 'VARCHAR'}, header=false, delim='\x01', quote='', auto_detect=false"
lines = f"read_csv('{text}', {options})"
words = f"SELECT unnest(string_split(lower(line), ' ')) AS word FROM {lines}"
counts = f"SELECT word, count(*) FROM ({words}) WHERE word <> '' GROUP BY word"
duckdb.sql(f"COPY ({counts}) TO '{output}' (DELIMITER '\t', HEADER false)")
