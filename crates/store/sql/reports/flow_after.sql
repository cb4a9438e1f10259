-- What moved in the wallet of project ?2 on the day ?1, after the date ?3 and entry ?4.
SELECT ifnull(sum(to_grants), 0), ifnull(sum(to_spent), 0)
FROM movements
WHERE day = ?1 AND project = ?2 AND (dated, entry) > (?3, ?4)
