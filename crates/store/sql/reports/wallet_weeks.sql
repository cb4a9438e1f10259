-- The sums of project ?1 from the week ?2, and before the week ?3.
SELECT kind, nullif(user, ''), nullif(partition, ''), to_grants, to_spent
FROM weeks CROSS JOIN wallet_weeks USING (week)
WHERE weeks.week >= ?2 AND weeks.week < ?3 AND project = ?1
