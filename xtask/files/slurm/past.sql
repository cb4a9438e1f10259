-- slurmdbd sums only whole hours that are past, so it is given some: a run every five minutes from
-- {first} on, of up to three hours, completed, failed, timed out or lost with its node.
SET sql_mode = '';
INSERT INTO tara_job_table (
    id_job, job_name, account, id_assoc, id_user, `partition`, nodelist, nodes_alloc, state,
    het_job_offset, timelimit, time_submit, time_eligible, time_start, time_end, tres_alloc
)
SELECT 1000000 + seq, 'past', 'p1', id_assoc, 5, 'memory', 'tara-m-001', 1, ELT(1 + seq % 4, 3, 5, 6, 7),
    4294967294, 180, began, began, began, began + 1 + seq * 997 % 10800,
    CONCAT('1=', cores, ',4=1,5=', cores * 125)
FROM (SELECT seq, 1 + seq % 13 AS cores, {first} + 301 * seq AS began FROM seq_1_to_200) AS jobs,
    tara_assoc_table
WHERE acct = 'p1' AND user = 'games';

-- The cluster had its cores by then.
UPDATE tara_event_table SET time_start = {first} WHERE node_name = '' ORDER BY time_start LIMIT 1;
