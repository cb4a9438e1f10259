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
