SELECT module, user, sum(jobs), max(last) FROM module_weeks
WHERE last >= ?1 AND (?2 IS NULL OR module = ?2 OR substr(module, 1, length(?2) + 1) = ?2 || '/')
GROUP BY module, user
ORDER BY module, max(last) DESC
