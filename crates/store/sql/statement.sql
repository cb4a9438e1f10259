-- Each entry of project ?1 before the time ?2, with what it did to what is left and what is spent.
SELECT
    entry, at, kind, author, reason, label, user,
    total_of_grants, total_spent
FROM (
    SELECT
        entry,
        sum(iif(account IN ('grant', 'debt'), amount, 0)) AS total_of_grants,
        sum(iif(account = 'spent', amount, 0)) AS total_spent
    FROM postings
    WHERE project = ?1
    GROUP BY entry
)
JOIN entries ON entries.id = entry
LEFT JOIN runs ON runs.id = entries.run
WHERE at < ?2
ORDER BY entry
