-- `spending` is kept as the sums for reports are, once for each commit rather than for each run.

DROP TRIGGER spending_has_a_row_for_new_runs;
DROP TRIGGER spending_follows_new_runs;
DROP TRIGGER spending_follows_changed_runs;
