-- Each change indexes the whole row again, so a very long ticket stops growing.
UPDATE ticket_text
SET public = public || ?2, internal = internal || ?3
WHERE rowid = ?1 AND length(public) + length(internal) < 500000
