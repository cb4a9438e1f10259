SELECT DISTINCT module, nullif(digest, '') FROM job_modules
WHERE job = ?1 AND user = ?2 AND (?3 IS NULL OR task IN (?3, -1)) AND at >= ?4
ORDER BY module, digest
LIMIT 1000
