-- Sums kept for reports. All of it follows from the journal and the runs.
--
-- Days and weeks are counted from the Unix epoch in UTC, so that nothing here depends on the
-- site's time zone: the ragged ends of a period are read from the rows that were summed. Every key
-- starts with time, so that a commit writes to a few neighbouring pages however many projects it has.

-- What each entry did to each wallet.
CREATE TABLE movements (
    day       INTEGER NOT NULL,
    project   TEXT NOT NULL,
    dated     INTEGER NOT NULL,
    entry     INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    user      TEXT, -- with partition, only for a run's entry
    partition TEXT,
    to_grants INTEGER NOT NULL, -- and to its debt
    to_spent  INTEGER NOT NULL,
    PRIMARY KEY (day, project, dated, entry)
) STRICT, WITHOUT ROWID;

-- The weeks in which anything moved, by which one wallet's rows are found below.
CREATE TABLE weeks (week INTEGER PRIMARY KEY) STRICT;

CREATE TABLE wallet_days (
    week      INTEGER NOT NULL,
    project   TEXT NOT NULL,
    day       INTEGER NOT NULL,
    to_grants INTEGER NOT NULL,
    to_spent  INTEGER NOT NULL,
    PRIMARY KEY (week, project, day)
) STRICT, WITHOUT ROWID;

CREATE TABLE wallet_weeks (
    week      INTEGER NOT NULL,
    project   TEXT NOT NULL,
    kind      TEXT NOT NULL,
    user      TEXT NOT NULL, -- with partition, empty unless the entries are of runs
    partition TEXT NOT NULL,
    to_grants INTEGER NOT NULL,
    to_spent  INTEGER NOT NULL,
    PRIMARY KEY (week, project, kind, user, partition)
) STRICT, WITHOUT ROWID;

-- Runs count on the day on which they ended.
CREATE TABLE use_days (
    day     INTEGER NOT NULL,
    project TEXT NOT NULL,
    user    TEXT NOT NULL,
    runs    INTEGER NOT NULL,
    core_s  INTEGER NOT NULL,
    gpu_s   INTEGER NOT NULL,
    su      INTEGER NOT NULL,
    PRIMARY KEY (day, project, user)
) STRICT, WITHOUT ROWID;

CREATE TABLE wait_days (
    day       INTEGER NOT NULL,
    partition TEXT NOT NULL,
    size      INTEGER NOT NULL, -- a position in protocol::SIZES
    band      INTEGER NOT NULL, -- a position in protocol::WAITS
    jobs      INTEGER NOT NULL,
    wait_s    INTEGER NOT NULL,
    PRIMARY KEY (day, partition, size, band)
) STRICT, WITHOUT ROWID;

-- How what was allocated changed in each quarter of an hour, of which every zone's days are made.
-- A run is two changes, however long it lasts.
CREATE TABLE load_steps (
    quarter   INTEGER NOT NULL,
    node_type TEXT NOT NULL,
    cores     INTEGER NOT NULL,
    gpus      INTEGER NOT NULL,
    core_lag  INTEGER NOT NULL, -- each change times the seconds into the quarter at which it came
    gpu_lag   INTEGER NOT NULL,
    PRIMARY KEY (quarter, node_type)
) STRICT, WITHOUT ROWID;
