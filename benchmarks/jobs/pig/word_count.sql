SELECT word, count(*)
FROM (
    SELECT unnest(string_split(
        replace(replace(replace(replace(replace(line, '"', ' '), ',', ' '), '(', ' '), ')', ' '), '*', ' '), ' '
    )) AS word
    FROM text
)
WHERE word <> ''
GROUP BY word
