-- From the last one before a period until its end.
SELECT at, what
FROM node_events
WHERE node = ?1 AND at <= ?3
    AND at >= (SELECT ifnull(max(at), 0) FROM node_events WHERE node = ?1 AND at <= ?2)
ORDER BY at, rowid
LIMIT 20
