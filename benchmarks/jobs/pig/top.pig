clicks = LOAD '$clicks' AS (user:chararray, time:long, page:chararray);
grouped = GROUP clicks BY user;
latest = FOREACH grouped {
    ordered = ORDER clicks BY time DESC;
    three = LIMIT ordered 3;
    GENERATE group, FLATTEN(three.time);
};
STORE latest INTO '$output';
