SELECT
    id, cluster, job, submitted, attempt, label, user, project, partition, state, started, ended,
    elapsed, time_limit, nodes, cores, gpus, memory, rate, is_free, charge, refunded, detail,
    array, billing, is_runaway
FROM runs
