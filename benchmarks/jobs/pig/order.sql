SELECT * FROM clicks ORDER BY "time", "user", page
