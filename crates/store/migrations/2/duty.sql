-- Production suites, and alarms.

-- A cycle has a row from before its job is submitted, which is why none runs twice.
CREATE TABLE cycles (
    due     INTEGER NOT NULL,
    suite   TEXT NOT NULL,
    is_open INTEGER NOT NULL,
    record  TEXT NOT NULL, -- JSON
    PRIMARY KEY (due, suite)
) STRICT, WITHOUT ROWID;

CREATE INDEX open_cycles ON cycles (due) WHERE is_open;

-- Each matter is raised once.
CREATE TABLE alarms (
    matter TEXT PRIMARY KEY,
    at     INTEGER NOT NULL,
    text   TEXT NOT NULL,
    posted INTEGER NOT NULL DEFAULT 0 -- to the webhook
) STRICT, WITHOUT ROWID;

CREATE INDEX alarms_by_time ON alarms (at);
