-- The days from ?2 to ?3 on which anything moved in the wallet of project ?1.
SELECT day, to_grants, to_spent
FROM weeks CROSS JOIN wallet_days USING (week)
WHERE weeks.week BETWEEN ?2 / 7 - 1 AND ?3 / 7 AND project = ?1 AND day BETWEEN ?2 AND ?3
ORDER BY weeks.week, day
