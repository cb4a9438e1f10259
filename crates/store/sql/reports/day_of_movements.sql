-- What moved in the wallet of project ?2 on the day ?1, from the time ?3 and before ?4.
SELECT kind, user, partition, to_grants, to_spent
FROM movements
WHERE day = ?1 AND project = ?2 AND dated >= ?3 AND dated < ?4
