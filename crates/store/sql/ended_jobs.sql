-- A page of the jobs that ended from ?1 on, after the id ?2. ?3 is a JSON list of users, or NULL.
WHERE jobs.id IN (SELECT id FROM jobs WHERE ended >= ?1 AND id > ?2)
  AND (?3 IS NULL OR user IN (SELECT value FROM json_each(?3)))
ORDER BY jobs.id
LIMIT ?4
