-- The entries of project ?2 on the day ?1, after the date ?3 and entry ?4, and before the time ?5.
SELECT entry, movements.dated, at, movements.kind, author, reason, label, movements.user, to_grants, to_spent
FROM movements
CROSS JOIN entries ON entries.id = entry
LEFT JOIN runs ON runs.id = entries.run
WHERE day = ?1 AND movements.project = ?2 AND (movements.dated, entry) > (?3, ?4) AND movements.dated < ?5
ORDER BY movements.dated, entry
LIMIT ?6
