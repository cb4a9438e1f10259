-- The helpdesk, and mail.

-- The columns beside `ticket` repeat parts of it, for the indexes.
CREATE TABLE tickets (
    id          INTEGER PRIMARY KEY,
    place       TEXT NOT NULL,
    position    INTEGER NOT NULL,
    user        TEXT,
    asker       TEXT NOT NULL COLLATE NOCASE,
    expert      TEXT,
    opened      INTEGER NOT NULL,
    due         INTEGER,
    closes      INTEGER,
    merged_into INTEGER,
    ticket      TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX board ON tickets (place, position) WHERE merged_into IS NULL;
CREATE INDEX board_by_expert ON tickets (expert, place, position) WHERE merged_into IS NULL;
CREATE INDEX tickets_by_user ON tickets (user) WHERE user IS NOT NULL;
CREATE INDEX tickets_by_asker ON tickets (asker, opened);
CREATE INDEX tickets_due ON tickets (due) WHERE due IS NOT NULL;
CREATE INDEX tickets_closing ON tickets (closes) WHERE closes IS NOT NULL;
CREATE INDEX tickets_merged ON tickets (merged_into) WHERE merged_into IS NOT NULL;

CREATE TABLE ticket_entries (
    id      INTEGER PRIMARY KEY,
    ticket  INTEGER NOT NULL,
    is_copy INTEGER NOT NULL, -- of a reply on the ticket that this one was merged into
    entry   TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX entries_by_ticket ON ticket_entries (ticket);

-- A row for each ticket. Trigrams find words in scripts that put no spaces between them.
CREATE VIRTUAL TABLE ticket_text USING fts5 (
    public, internal, tokenize = 'trigram case_sensitive 1', columnsize = 0
);

CREATE VIRTUAL TABLE ticket_trigrams USING fts5vocab (ticket_text, row);

CREATE TABLE attachments (
    id          INTEGER PRIMARY KEY,
    ticket      INTEGER NOT NULL,
    is_internal INTEGER NOT NULL,
    name        TEXT NOT NULL,
    content     BLOB NOT NULL
) STRICT;

CREATE TABLE known_answers (
    id     INTEGER PRIMARY KEY,
    answer TEXT NOT NULL -- JSON
) STRICT;

-- Every mail that has been taken in.
CREATE TABLE mail_seen (
    fingerprint BLOB PRIMARY KEY,
    ticket      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The Message-IDs of each ticket's mail, in and out.
CREATE TABLE mail_threads (
    message_id  TEXT NOT NULL UNIQUE,
    ticket      INTEGER NOT NULL,
    is_incoming INTEGER NOT NULL
) STRICT;

CREATE INDEX threads_by_ticket ON mail_threads (ticket) WHERE is_incoming;

CREATE TABLE mail_set_aside (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint BLOB NOT NULL UNIQUE,
    at          INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    sender      TEXT,
    subject     TEXT NOT NULL,
    content     BLOB NOT NULL
) STRICT;

-- A row goes when a server has taken its mail.
CREATE TABLE outbox (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    written  INTEGER NOT NULL, -- in the future, for a reminder of a time limit
    job      INTEGER, -- whose end takes such a reminder back
    next_try INTEGER, -- NULL once it has failed for good
    attempts INTEGER NOT NULL DEFAULT 0,
    error    TEXT,
    mail     TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX outbox_by_time ON outbox (next_try);
CREATE INDEX outbox_by_job ON outbox (job) WHERE job IS NOT NULL;

-- What has been told already, and how far each mailbox has been read.
CREATE TABLE marks (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- When the embedded engine's nodes were taken out and brought back.
CREATE TABLE node_events (
    node TEXT NOT NULL,
    at   INTEGER NOT NULL,
    what TEXT NOT NULL
) STRICT;

CREATE INDEX events_by_node ON node_events (node, at);
