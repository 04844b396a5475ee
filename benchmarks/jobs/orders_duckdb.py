import sys

import duckdb

path, output, work = sys.argv[1:]
columns = "{id: 'BIGINT', customer: 'BIGINT', quantity: 'BIGINT', price: 'DOUBLE', status: 'VARCHAR'}"
orders = f"read_csv('{path}', header=true, auto_detect=false, columns={columns})"
totals = "count(*), sum(quantity), avg(price), max(price)"
place = "row_number() OVER (PARTITION BY customer ORDER BY price DESC, id DESC)"
query = {
    "aggregate_by": f"SELECT customer, {totals} FROM {orders} GROUP BY 1",
    "top_by_key": f"FROM {orders} QUALIFY {place} <= 3",
    "distinct": f"SELECT DISTINCT customer, status FROM {orders}",
    "sort": f"FROM {orders} ORDER BY price, id",
}[work]
duckdb.sql(f"COPY ({query}) TO '{output}' (DELIMITER '\t', HEADER false)")
