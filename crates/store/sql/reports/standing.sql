-- What project ?1 has now in its grants less its debt, and what it has spent.
SELECT
    ifnull(sum(debt), 0) + (SELECT ifnull(sum(remaining), 0) FROM grants WHERE project = ?1),
    ifnull(sum(spent), 0)
FROM wallets
WHERE project = ?1
