-- ?1 is the length of a quarter.
SELECT min(time) FROM (
    SELECT * FROM (
        SELECT quarter * ?1 AS time FROM load_steps WHERE cores != 0 OR core_lag != 0 ORDER BY quarter LIMIT 1
    )
    UNION ALL
    SELECT started FROM runs WHERE ended IS NULL OR is_runaway
)
