DELETE FROM node_benches
WHERE node = ?1 AND id NOT IN (SELECT id FROM node_benches WHERE node = ?1 ORDER BY id DESC LIMIT ?2)
