INSERT INTO wait_days VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT DO UPDATE SET jobs = jobs + ?5, wait_s = wait_s + ?6
