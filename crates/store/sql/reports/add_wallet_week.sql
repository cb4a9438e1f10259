INSERT OR FAIL INTO wallet_weeks VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET to_grants = to_grants + excluded.to_grants, to_spent = to_spent + excluded.to_spent
