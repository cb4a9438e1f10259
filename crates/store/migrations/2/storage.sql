-- What the areas hold, and what the purge has said and must spare.

-- A day's last measurement. The folder '' is the whole area, and only it has `free`.
CREATE TABLE storage_use (
    area   TEXT NOT NULL,
    folder TEXT NOT NULL,
    day    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    bytes  INTEGER NOT NULL,
    files  INTEGER NOT NULL,
    free   INTEGER,
    PRIMARY KEY (area, folder, day)
) STRICT, WITHOUT ROWID;

-- The latest of each kind.
CREATE TABLE purge_notices (
    user   TEXT NOT NULL,
    area   TEXT NOT NULL,
    held   INTEGER NOT NULL,
    notice TEXT NOT NULL, -- JSON
    PRIMARY KEY (user, area, held)
) STRICT, WITHOUT ROWID;

CREATE TABLE purge_exemptions (
    id        INTEGER PRIMARY KEY,
    exemption TEXT NOT NULL -- JSON
) STRICT;

-- Ids wrap, so a run also goes by its start.
CREATE TABLE job_io (
    job     TEXT NOT NULL,
    started INTEGER NOT NULL,
    report  TEXT NOT NULL, -- JSON
    PRIMARY KEY (job, started)
) STRICT, WITHOUT ROWID;
