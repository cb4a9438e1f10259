-- Gives slurmdbd a history of completed jobs, one every five minutes, which Slurm would take an
-- hour to run. In tres_alloc, 1 is cpu, 4 is node and 5 is billing.
SET sql_mode = '';
INSERT INTO lab_job_table (
    id_job, job_name, account, id_assoc, id_user, `partition`, nodelist, nodes_alloc, state,
    het_job_offset, timelimit, time_submit, time_eligible, time_start, time_end, tres_alloc
)
SELECT seq, 'job', 'p1', id_assoc, 0, 'main', 'n1', 1, 3,
    4294967294, 60, began, began, began, began + 60 * (1 + seq % 59),
    CONCAT('1=', cores, ',4=1,5=', cores)
FROM (
    SELECT seq, 1 + seq % 40 AS cores, UNIX_TIMESTAMP() - 86400 - 300 * seq AS began
    FROM seq_1_to_{runs}
) AS jobs, lab_assoc_table
WHERE acct = 'p1' AND user = 'root';
