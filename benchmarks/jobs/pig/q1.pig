lineitem = LOAD '$lineitem' USING PigStorage('|') AS (
    orderkey:long, partkey:long, suppkey:long, linenumber:int, quantity:double, price:double, discount:double,
    tax:double, returnflag:chararray, linestatus:chararray, shipdate:chararray);
shipped = FILTER lineitem BY shipdate <= '1998-09-02';
items = FOREACH shipped GENERATE returnflag, linestatus, quantity, price, discount,
    price * (1.0 - discount) AS net, price * (1.0 - discount) * (1.0 + tax) AS charge;
grouped = GROUP items BY (returnflag, linestatus);
summary = FOREACH grouped GENERATE FLATTEN(group), SUM(items.quantity), SUM(items.price), SUM(items.net),
    SUM(items.charge), AVG(items.quantity), AVG(items.price), AVG(items.discount), COUNT(items);
ordered = ORDER summary BY returnflag, linestatus;
STORE ordered INTO '$output';
