lineitem = LOAD '$lineitem' USING PigStorage('|') AS (
    orderkey:long, partkey:long, suppkey:long, linenumber:int, quantity:double, price:double, discount:double,
    tax:double, returnflag:chararray, linestatus:chararray, shipdate:chararray);
orders = LOAD '$orders' USING PigStorage('|') AS (
    orderkey:long, custkey:long, status:chararray, total:double, orderdate:chararray, priority:chararray,
    clerk:chararray, shippriority:int);
customer = LOAD '$customer' USING PigStorage('|') AS (
    custkey:long, name:chararray, address:chararray, nationkey:int, phone:chararray, balance:double,
    segment:chararray);
builders = FILTER customer BY segment == 'BUILDING';
early = FILTER orders BY orderdate < '1995-03-15';
late = FILTER lineitem BY shipdate > '1995-03-15';
placed = JOIN builders BY custkey, early BY custkey;
joined = JOIN placed BY orderkey, late BY orderkey;
items = FOREACH joined GENERATE late::orderkey AS orderkey, orderdate, shippriority,
    price * (1.0 - discount) AS net;
grouped = GROUP items BY (orderkey, orderdate, shippriority);
totals = FOREACH grouped GENERATE FLATTEN(group), SUM(items.net) AS revenue;
ordered = ORDER totals BY revenue DESC, orderdate;
ten = LIMIT ordered 10;
STORE ten INTO '$output';
