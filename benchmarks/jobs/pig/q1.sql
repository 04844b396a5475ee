SELECT returnflag, linestatus, sum(quantity), sum(price), sum(price * (1 - discount)),
    sum(price * (1 - discount) * (1 + tax)), avg(quantity), avg(price), avg(discount), count(*)
FROM lineitem
WHERE shipdate <= '1998-09-02'
GROUP BY returnflag, linestatus
ORDER BY returnflag, linestatus
