-- From the day ?1, and before the day ?2.
SELECT project, user, runs, core_s, gpu_s, su
FROM use_days
WHERE day >= ?1 AND day < ?2 AND runs > 0
