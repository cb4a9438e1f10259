SELECT id, at, kind, author, reason, run, project, account, grant_id, amount
FROM postings JOIN entries ON entries.id = postings.entry
ORDER BY entry, line
