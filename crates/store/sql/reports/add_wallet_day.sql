INSERT INTO wallet_days VALUES (?1, ?2, ?3, ?4, ?5)
ON CONFLICT DO UPDATE SET to_grants = to_grants + ?4, to_spent = to_spent + ?5
