-- Format 1. A column that is said to hold a type holds that type of `host/evidence` as JSON.

-- A dataset as it was read. Runs of the same rows share one copy.
CREATE TABLE suites (
    number      INTEGER PRIMARY KEY,
    rows_digest BLOB NOT NULL UNIQUE
) STRICT;

CREATE TABLE cases (
    suite    INTEGER NOT NULL REFERENCES suites,
    position INTEGER NOT NULL, -- from 0
    id       TEXT NOT NULL,
    content  TEXT NOT NULL, -- Case
    PRIMARY KEY (suite, position)
) STRICT;

CREATE TABLE runs (
    number        INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    suite         INTEGER NOT NULL REFERENCES suites,
    started_at    TEXT NOT NULL,
    finished_at   TEXT,
    status        TEXT NOT NULL, -- RunStatus
    stop_cause    TEXT,
    spent         TEXT,          -- Spent
    manifest      TEXT NOT NULL, -- Manifest
    verdict       TEXT           -- as in the `run_decided` event
) STRICT;

-- The systems and judges that have been seen to load, each under given limits.
CREATE TABLE verified (
    callee BLOB NOT NULL,
    limits BLOB NOT NULL,
    PRIMARY KEY (callee, limits)
) STRICT, WITHOUT ROWID;

-- For a system outside the sandbox: each project file that it has read, as it was the first time.
CREATE TABLE files_read (
    reader BLOB NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL, -- Digest
    PRIMARY KEY (reader, path)
) STRICT, WITHOUT ROWID;

-- Every call ever made to a system or a judge, which is also the cache. A judge's output is a
-- Judgment. The large columns come last, so that reading the others does not touch their pages.
CREATE TABLE executions (
    number       INTEGER PRIMARY KEY,
    key          BLOB NOT NULL, -- digest of the callee, the input and the replicate; empty if outdated
    run          INTEGER NOT NULL, -- the one that made it, which may be gone; 0 for a shard
    made_at      INTEGER NOT NULL, -- milliseconds since 1970
    limits       BLOB NOT NULL, -- digest of the limits then in force
    crashed      INTEGER NOT NULL,
    latency_ms   REAL NOT NULL,
    usage        TEXT NOT NULL, -- list of Usage
    failure      TEXT,          -- Failure, or NULL if there is an output
    retries      TEXT NOT NULL, -- list of Retry
    log          TEXT NOT NULL,
    artifacts    TEXT NOT NULL, -- list of Artifact
    output       TEXT
) STRICT;

-- It is written to at random, so the smaller it is, the fewer pages a commit touches.
CREATE INDEX executions_by_key ON executions (substr(key, 1, 6));

-- The cases that a run finished. A row is written together with all its judgments.
CREATE TABLE results (
    run        INTEGER NOT NULL REFERENCES runs,
    position   INTEGER NOT NULL,
    replicate  INTEGER NOT NULL, -- from 0
    execution  INTEGER NOT NULL REFERENCES executions,
    from_cache INTEGER NOT NULL,
    PRIMARY KEY (run, position, replicate)
) STRICT, WITHOUT ROWID;

CREATE TABLE judgments (
    run        INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    replicate  INTEGER NOT NULL,
    criterion  INTEGER NOT NULL, -- index into the manifest's criteria
    status     TEXT NOT NULL,    -- JudgmentStatus
    score      REAL,
    call       INTEGER REFERENCES executions, -- NULL for a built-in check
    from_cache INTEGER NOT NULL,
    detail     TEXT,
    PRIMARY KEY (run, position, replicate, criterion),
    FOREIGN KEY (run, position, replicate) REFERENCES results
) STRICT, WITHOUT ROWID;

CREATE TABLE comparisons (
    id        TEXT PRIMARY KEY,
    candidate TEXT NOT NULL REFERENCES runs (id),
    baseline  TEXT NOT NULL REFERENCES runs (id),
    criteria  TEXT NOT NULL -- the names that it is narrowed to, as a list
) STRICT, WITHOUT ROWID;

-- Each test of a rule, in order. The columns are those of Look.
CREATE TABLE looks (
    number   INTEGER PRIMARY KEY,
    subject  BLOB NOT NULL,
    evidence BLOB NOT NULL,
    UNIQUE (subject, evidence)
) STRICT;

-- A person's verdict on an answer. It outlives the judge that it was first held against.
CREATE TABLE labels (
    execution   INTEGER NOT NULL REFERENCES executions,
    criterion   TEXT NOT NULL,
    case_id     TEXT NOT NULL,
    case_digest TEXT NOT NULL, -- Digest
    passed      INTEGER NOT NULL,
    labelled_by TEXT NOT NULL,
    note        TEXT NOT NULL,
    labelled_at TEXT NOT NULL,
    PRIMARY KEY (execution, criterion, case_id)
) STRICT, WITHOUT ROWID;

-- All that has been said of each version of a judge. The newest row stands.
CREATE TABLE standings (
    number     INTEGER PRIMARY KEY,
    criterion  TEXT NOT NULL, -- its Digest
    standing   TEXT NOT NULL, -- Standing
    decided_by TEXT NOT NULL,
    reason     TEXT,
    decided_at TEXT NOT NULL
) STRICT;
