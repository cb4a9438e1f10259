WHERE id < ?1
    AND (NOT ?2 OR state = 'pending')
    AND (?3 IS NULL OR project = ?3)
    AND (
        ?4 IS NULL
        OR applicant = ?4
        -- Someone else's failed bid for the same name is not the project's business.
        OR project IN (SELECT value FROM json_each(?5))
            AND (asked ->> 'kind' != 'project' OR state IN ('approved', 'trimmed'))
    )
ORDER BY id DESC
LIMIT ?6
