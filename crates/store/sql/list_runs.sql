SELECT
    runs.id, label, coalesce(record ->> 'name', detail ->> 'name', ''), runs.user, runs.project,
    partition, runs.state, nodes, cores, submitted, started, runs.ended, time_limit, charge - refunded
FROM runs
LEFT JOIN jobs ON billing IS NULL AND jobs.id = runs.job
WHERE +runs.ended IS NOT NULL
