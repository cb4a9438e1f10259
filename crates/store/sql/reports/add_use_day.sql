INSERT OR FAIL INTO use_days VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET
    runs = runs + excluded.runs, core_s = core_s + excluded.core_s, gpu_s = gpu_s + excluded.gpu_s,
    su = su + excluded.su
