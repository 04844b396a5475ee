import sys

import duckdb

orders, lineitem, output = sys.argv[1:]


def table(path, width, **types):
    """The columns that the query does not read stay text. A line ends in the delimiter."""
    columns = {f"c{index}": types.get(f"c{index}", "VARCHAR") for index in range(width + 1)}
    return f"read_csv('{path}', delim='|', header=false, auto_detect=false, quote='', columns={columns})"


duckdb.sql(f"""
    COPY (
        SELECT o.c0, o.c7, sum(l.c5)
        FROM {table(lineitem, 16, c0="BIGINT", c5="DOUBLE")} l
        JOIN {table(orders, 9, c0="BIGINT", c4="DATE", c7="BIGINT")} o ON l.c0 = o.c0
        WHERE o.c2 = 'F' AND year(o.c4) > 1993 AND o.c5 LIKE '5%'
        GROUP BY o.c0, o.c7
    ) TO '{output}' (DELIMITER '\t', HEADER false)
""")
