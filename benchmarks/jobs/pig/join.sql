SELECT priority, count(*), sum(price) FROM lineitem JOIN orders USING (orderkey) GROUP BY priority
