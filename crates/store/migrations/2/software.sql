-- Who has loaded which modules.

-- The task is -1 for a job that is no array, and for what all of an array's tasks inherit.
CREATE TABLE job_modules (
    job    INTEGER NOT NULL,
    user   TEXT NOT NULL,
    task   INTEGER NOT NULL,
    module TEXT NOT NULL,
    digest TEXT NOT NULL, -- empty unless it is a container
    at     INTEGER NOT NULL,
    PRIMARY KEY (job, user, task, module, digest)
) STRICT, WITHOUT ROWID;

-- Weeks are counted from 1970. An array counts as one job.
CREATE TABLE module_weeks (
    module TEXT NOT NULL,
    user   TEXT NOT NULL,
    week   INTEGER NOT NULL,
    jobs   INTEGER NOT NULL,
    first  INTEGER NOT NULL,
    last   INTEGER NOT NULL,
    PRIMARY KEY (module, user, week)
) STRICT, WITHOUT ROWID;
