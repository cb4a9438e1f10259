-- Times are Unix seconds, and money is millionths of an SU.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Wallets. The balances here follow from the postings; the audit checks that.

CREATE TABLE wallets (
    project   TEXT PRIMARY KEY,
    unlimited INTEGER NOT NULL,
    site      INTEGER NOT NULL,
    debt      INTEGER NOT NULL,
    spent     INTEGER NOT NULL,
    expired   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    id        INTEGER PRIMARY KEY,
    project   TEXT NOT NULL,
    amount    INTEGER NOT NULL,
    starts    INTEGER,
    ends      INTEGER,
    remaining INTEGER NOT NULL
) STRICT;

CREATE INDEX grants_by_project ON grants (project);

-- The journal.

CREATE TABLE entries (
    id     INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    dated  INTEGER NOT NULL, -- when it counts on a statement
    kind   TEXT NOT NULL,
    author TEXT,
    reason TEXT NOT NULL,
    run    INTEGER
) STRICT;

CREATE INDEX entries_by_run ON entries (run) WHERE run IS NOT NULL;

CREATE TABLE postings (
    entry    INTEGER NOT NULL,
    line     INTEGER NOT NULL,
    project  TEXT NOT NULL,
    account  TEXT NOT NULL,
    grant_id INTEGER, -- only if the account is 'grant'
    amount   INTEGER NOT NULL,
    PRIMARY KEY (entry, line)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER entries_are_never_changed BEFORE UPDATE ON entries
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER entries_are_never_deleted BEFORE DELETE ON entries
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER postings_are_never_changed BEFORE UPDATE ON postings
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER postings_are_never_deleted BEFORE DELETE ON postings
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;

-- Jobs of the embedded engine.

-- Scripts and environments, each kept once.
CREATE TABLE blobs (
    id      INTEGER PRIMARY KEY,
    sha256  BLOB NOT NULL UNIQUE,
    content BLOB NOT NULL
) STRICT;

CREATE TABLE specs (
    id          INTEGER PRIMARY KEY,
    script      INTEGER NOT NULL,
    environment INTEGER NOT NULL,
    spec        TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE jobs (
    id      INTEGER PRIMARY KEY,
    array   INTEGER, -- with tasks, only for part of an array
    tasks   TEXT,
    user    TEXT NOT NULL,
    project TEXT NOT NULL,
    spec    INTEGER NOT NULL,
    record  TEXT NOT NULL, -- JSON
    ended   INTEGER, -- with state and ending, only once it will not run again
    state   TEXT,
    ending  TEXT -- JSON
) STRICT;

CREATE INDEX jobs_by_array ON jobs (array) WHERE array IS NOT NULL;
CREATE INDEX jobs_by_end ON jobs (ended);

-- Runs are what is charged. Each has all that its price is derived from.
CREATE TABLE runs (
    id         INTEGER PRIMARY KEY,
    cluster    TEXT NOT NULL,
    job        INTEGER NOT NULL,
    submitted  INTEGER NOT NULL,
    attempt    INTEGER NOT NULL,
    label      TEXT NOT NULL, -- as people name the job, such as 12_3
    user       TEXT NOT NULL,
    project    TEXT NOT NULL,
    partition  TEXT NOT NULL,
    state      TEXT NOT NULL,
    started    INTEGER NOT NULL,
    ended      INTEGER,
    elapsed    INTEGER NOT NULL,
    time_limit INTEGER NOT NULL,
    nodes      INTEGER NOT NULL,
    cores      INTEGER NOT NULL,
    gpus       INTEGER NOT NULL,
    memory     INTEGER NOT NULL,
    rate       TEXT NOT NULL,
    is_free    INTEGER NOT NULL,
    charge     INTEGER NOT NULL,
    refunded   INTEGER NOT NULL,
    detail     TEXT NOT NULL, -- JSON
    array      INTEGER, -- the id of its array, for a task
    billing    INTEGER, -- Slurm's own figure, only for a run on Slurm
    is_runaway INTEGER NOT NULL,
    placement  TEXT NOT NULL, -- JSON: its cores and GPUs by type of node, once it has ended
    UNIQUE (job, submitted, cluster, attempt)
) STRICT;

CREATE INDEX runs_by_array ON runs (array) WHERE array IS NOT NULL;
CREATE INDEX runs_by_end ON runs (ended) WHERE ended IS NOT NULL;
CREATE INDEX unsettled_runs ON runs (cluster) WHERE ended IS NULL OR is_runaway;

-- Each user's charges less refunds, so that a balance by user reads no runs.
CREATE TABLE spending (
    project TEXT NOT NULL,
    user    TEXT NOT NULL,
    su      INTEGER NOT NULL,
    PRIMARY KEY (project, user)
) STRICT, WITHOUT ROWID;

-- Two triggers rather than an upsert, for which SQLite would first copy every page that a run changes.
CREATE TRIGGER spending_has_a_row_for_new_runs BEFORE INSERT ON runs
WHEN new.charge != 0 AND NOT EXISTS (SELECT 1 FROM spending WHERE project = new.project AND user = new.user)
BEGIN
    INSERT INTO spending VALUES (new.project, new.user, 0);
END;

CREATE TRIGGER spending_follows_new_runs AFTER INSERT ON runs WHEN new.charge != 0
BEGIN
    UPDATE spending SET su = su + new.charge - new.refunded WHERE project = new.project AND user = new.user;
END;

CREATE TRIGGER spending_follows_changed_runs AFTER UPDATE ON runs WHEN new.charge != 0 OR old.charge != 0
BEGIN
    INSERT INTO spending VALUES
        (old.project, old.user, old.refunded - old.charge),
        (new.project, new.user, new.charge - new.refunded)
    ON CONFLICT DO UPDATE SET su = su + excluded.su;
END;

-- The scheduler's other state.

CREATE TABLE fair_share (
    project TEXT NOT NULL,
    user    TEXT NOT NULL,
    amount  REAL NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (project, user)
) STRICT, WITHOUT ROWID;

CREATE TABLE outages (
    node   TEXT PRIMARY KEY,
    outage TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;

CREATE TABLE reservations (
    name        TEXT PRIMARY KEY,
    reservation TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;
