-- A ticket's entries, and those of the tickets that were merged into it.
SELECT ticket, entry
FROM ticket_entries
WHERE ticket = ?1 OR (NOT is_copy AND ticket IN (SELECT id FROM tickets WHERE merged_into = ?1))
ORDER BY id
