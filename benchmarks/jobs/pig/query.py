"""Runs one of the SQL files here in DuckDB: QUERY OUTPUT TABLE=PATH..."""

import sys
from pathlib import Path

import duckdb

TABLES = {
    "text": ("\x01", "line VARCHAR"),
    "clicks": ("\t", "user VARCHAR, time BIGINT, page VARCHAR"),
    "lineitem": (
        "|",
        "orderkey BIGINT, partkey BIGINT, suppkey BIGINT, linenumber INT, quantity DOUBLE, price DOUBLE, "
        "discount DOUBLE, tax DOUBLE, returnflag VARCHAR, linestatus VARCHAR, shipdate VARCHAR, "
        "commitdate VARCHAR, receiptdate VARCHAR, instructions VARCHAR, mode VARCHAR, remark VARCHAR",
    ),
    "orders": (
        "|",
        "orderkey BIGINT, custkey BIGINT, status VARCHAR, total DOUBLE, orderdate VARCHAR, priority VARCHAR, "
        "clerk VARCHAR, shippriority INT, note VARCHAR",
    ),
    "customer": (
        "|",
        "custkey BIGINT, name VARCHAR, address VARCHAR, nationkey INT, phone VARCHAR, balance DOUBLE, "
        "segment VARCHAR, comment VARCHAR",
    ),
}

query, output, *inputs = sys.argv[1:]
for table, path in (given.split("=", 1) for given in inputs):
    delimiter, fields = TABLES[table]
    columns = dict(field.split() for field in fields.split(", "))
    options = f"delim='{delimiter}', columns={columns}, header=false, quote='', auto_detect=false"
    duckdb.sql(f"CREATE VIEW {table} AS FROM read_csv('{path}', {options})")
duckdb.sql(f"COPY ({Path(query).read_text()}) TO '{output}' (DELIMITER '\t', HEADER false, QUOTE '')")
