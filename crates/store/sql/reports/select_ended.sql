SELECT
    project, user, partition, attempt, submitted, started, ended, elapsed, cores, gpus,
    charge - refunded, placement
FROM runs
