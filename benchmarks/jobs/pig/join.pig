lineitem = LOAD '$lineitem' USING PigStorage('|') AS (
    orderkey:long, partkey:long, suppkey:long, linenumber:int, quantity:double, price:double, discount:double,
    tax:double, returnflag:chararray, linestatus:chararray, shipdate:chararray);
orders = LOAD '$orders' USING PigStorage('|') AS (
    orderkey:long, custkey:long, status:chararray, total:double, orderdate:chararray, priority:chararray,
    clerk:chararray, shippriority:int);
joined = JOIN lineitem BY orderkey, orders BY orderkey;
grouped = GROUP joined BY priority;
totals = FOREACH grouped GENERATE group, COUNT(joined), SUM(joined.price);
STORE totals INTO '$output';
