INSERT INTO module_weeks VALUES (?1, ?2, ?3 / 604800, ?4, ?3, ?3)
ON CONFLICT DO UPDATE SET jobs = jobs + ?4, first = min(first, ?3), last = max(last, ?3)
