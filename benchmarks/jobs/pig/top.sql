SELECT "user", "time" FROM clicks QUALIFY row_number() OVER (PARTITION BY "user" ORDER BY "time" DESC) <= 3
