INSERT INTO load_steps VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT DO UPDATE SET
    cores = cores + ?3, gpus = gpus + ?4, core_lag = core_lag + ?5, gpu_lag = gpu_lag + ?6
