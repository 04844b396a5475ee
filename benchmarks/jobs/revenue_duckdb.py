import sys

import duckdb

orders, customers, output = sys.argv[1:]
duckdb.sql(f"""
    COPY (
        SELECT c.region, sum(o.quantity * o.price)
        FROM read_csv('{orders}', header=true, auto_detect=false, columns={{
            id: 'BIGINT', customer: 'BIGINT', quantity: 'BIGINT', price: 'DOUBLE', status: 'VARCHAR'}}) o
        JOIN read_csv('{customers}', header=true, auto_detect=false, columns={{
            id: 'BIGINT', name: 'VARCHAR', region: 'VARCHAR', active: 'BOOLEAN'}}) c ON o.customer = c.id
        WHERE o.status <> 'returned' AND c.active
        GROUP BY c.region
    ) TO '{output}' (DELIMITER '\t', HEADER false)
""")
