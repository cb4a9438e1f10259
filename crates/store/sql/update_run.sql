UPDATE OR FAIL runs SET
    label = ?6, user = ?7, project = ?8, partition = ?9, state = ?10, started = ?11, ended = ?12,
    elapsed = ?13, time_limit = ?14, nodes = ?15, cores = ?16, gpus = ?17, memory = ?18,
    rate = ?19, is_free = ?20, charge = ?21, refunded = ?22, detail = ?23,
    array = ?24, billing = ?25, is_runaway = ?26, placement = ?27
WHERE id = ?1
