SELECT orderkey, orderdate, shippriority, sum(price * (1 - discount)) AS revenue
FROM lineitem JOIN (FROM orders JOIN customer USING (custkey)) USING (orderkey)
WHERE segment = 'BUILDING' AND orderdate < '1995-03-15' AND shipdate > '1995-03-15'
GROUP BY orderkey, orderdate, shippriority
ORDER BY revenue DESC, orderdate
LIMIT 10
