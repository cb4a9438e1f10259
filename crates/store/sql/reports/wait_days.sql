-- From the day ?1, and before the day ?2.
SELECT partition, size, band, jobs, wait_s
FROM wait_days
WHERE day >= ?1 AND day < ?2 AND jobs > 0
