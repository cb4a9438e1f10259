-- What is known of the nodes' health and of what they do.

-- The latest ticket on a node or on a type of node, so that one matter has one ticket.
CREATE TABLE node_tickets (
    matter TEXT PRIMARY KEY,
    ticket INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The latest regression tests of each node.
CREATE TABLE node_benches (
    id   INTEGER PRIMARY KEY,
    node TEXT NOT NULL,
    run  TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX node_benches_by_node ON node_benches (node, id);

-- Samples, thinned and packed. The first byte of each blob is its version.

CREATE TABLE node_histories (
    node    TEXT PRIMARY KEY,
    history BLOB NOT NULL
) STRICT;

-- A run has several rows if the centre restarted, or its nodes fell silent, while it ran.
CREATE TABLE job_tracks (
    job   INTEGER NOT NULL,
    uid   INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    last  INTEGER NOT NULL,
    track BLOB NOT NULL,
    UNIQUE (job, uid, piece)
) STRICT;

CREATE INDEX job_tracks_by_age ON job_tracks (last);
