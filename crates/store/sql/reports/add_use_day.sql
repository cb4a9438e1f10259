INSERT INTO use_days VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
ON CONFLICT DO UPDATE SET runs = runs + ?4, core_s = core_s + ?5, gpu_s = gpu_s + ?6, su = su + ?7
