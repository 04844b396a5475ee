clicks = LOAD '$clicks' AS (user:chararray, time:long, page:chararray);
ordered = ORDER clicks BY time, user, page;
STORE ordered INTO '$output';
