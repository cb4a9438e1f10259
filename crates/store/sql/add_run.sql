INSERT INTO runs (
    id, cluster, job, submitted, attempt, label, user, project, partition, state, started, ended,
    elapsed, time_limit, nodes, cores, gpus, memory, rate, is_free, charge, refunded, detail,
    array, billing, is_runaway, placement
) VALUES (
    ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12,
    ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23,
    ?24, ?25, ?26, ?27
)
