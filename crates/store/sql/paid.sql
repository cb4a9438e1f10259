-- What each account of project ?2 gave for run ?1, in the order in which it was spent.
SELECT account, grant_id, -amount
FROM entries JOIN postings ON postings.entry = entries.id
WHERE run = ?1 AND project = ?2 AND kind != 'refund' AND account != 'spent'
ORDER BY entry, line
