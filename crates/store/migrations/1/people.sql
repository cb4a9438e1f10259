-- Projects and the people around them.

CREATE TABLE projects (
    name        TEXT PRIMARY KEY,
    description TEXT NOT NULL,
    created     INTEGER NOT NULL,
    shares      INTEGER NOT NULL,
    profile     TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;

CREATE TABLE members (
    project    TEXT NOT NULL,
    user       TEXT NOT NULL,
    is_lead    INTEGER NOT NULL,
    is_default INTEGER NOT NULL,
    cap        INTEGER,
    PRIMARY KEY (project, user)
) STRICT, WITHOUT ROWID;

CREATE TABLE proposals (
    id        INTEGER PRIMARY KEY,
    applicant TEXT NOT NULL,
    project   TEXT NOT NULL COLLATE NOCASE,
    filed     INTEGER NOT NULL,
    asked     TEXT NOT NULL, -- JSON
    state     TEXT NOT NULL,
    decision  TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX pending_proposals ON proposals (id) WHERE state = 'pending';

-- Who changed what.
CREATE TABLE changes (
    id      INTEGER PRIMARY KEY,
    at      INTEGER NOT NULL,
    user    TEXT NOT NULL,
    project TEXT,
    what    TEXT NOT NULL
) STRICT;

CREATE INDEX changes_by_project ON changes (project);
CREATE INDEX changes_by_user ON changes (user);

CREATE TRIGGER changes_are_never_changed BEFORE UPDATE ON changes
BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
CREATE TRIGGER changes_are_never_deleted BEFORE DELETE ON changes
BEGIN SELECT raise(ABORT, 'the log is append-only'); END;

-- One-time links, sign-ins and tokens, by the SHA-256 of their secrets.
CREATE TABLE keys (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    digest  BLOB NOT NULL UNIQUE,
    kind    TEXT NOT NULL,
    user    TEXT NOT NULL,
    uid     INTEGER NOT NULL,
    gid     INTEGER NOT NULL,
    name    TEXT NOT NULL,
    scopes  TEXT NOT NULL, -- JSON
    created INTEGER NOT NULL,
    expires INTEGER NOT NULL
) STRICT;

CREATE INDEX keys_by_user ON keys (user);
CREATE INDEX keys_by_end ON keys (expires);

-- What each idempotency key was answered with.
CREATE TABLE answers (
    user        TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    at          INTEGER NOT NULL,
    reply       TEXT NOT NULL, -- JSON
    PRIMARY KEY (user, key)
) STRICT;

CREATE INDEX answers_by_age ON answers (at);

-- For the newest runs of a user and of a project.
CREATE INDEX runs_by_user ON runs (user, started);
CREATE INDEX runs_by_project ON runs (project, started);

-- A survey's answers are only counts in its record.
CREATE TABLE surveys (
    name   TEXT PRIMARY KEY COLLATE NOCASE,
    opened INTEGER NOT NULL,
    record TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE invitations (
    survey   TEXT NOT NULL,
    user     TEXT NOT NULL,
    answered INTEGER NOT NULL,
    PRIMARY KEY (survey, user)
) STRICT, WITHOUT ROWID;

CREATE INDEX invitations_by_user ON invitations (user);

CREATE TABLE courses (
    name   TEXT PRIMARY KEY COLLATE NOCASE,
    starts INTEGER NOT NULL,
    ends   INTEGER NOT NULL,
    record TEXT NOT NULL -- JSON
) STRICT;
