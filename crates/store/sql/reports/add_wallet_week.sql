INSERT INTO wallet_weeks VALUES (?1, ?2, ?3, ifnull(?4, ''), ifnull(?5, ''), ?6, ?7)
ON CONFLICT DO UPDATE SET to_grants = to_grants + ?6, to_spent = to_spent + ?7
