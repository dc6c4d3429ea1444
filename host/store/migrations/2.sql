-- From format 1 to format 2. No row is rewritten, so this takes no longer on a large store.

-- Whether later runs may reuse the execution. NULL in the rows of format 1.
ALTER TABLE executions ADD COLUMN reusable INTEGER;

-- Whether the judge's error is that the answer lacks the field to be judged.
ALTER TABLE judgments ADD COLUMN lacks_field INTEGER NOT NULL DEFAULT 0;

ALTER TABLE standings RENAME COLUMN standing TO status;
ALTER TABLE standings RENAME TO validations;

-- Every call ever made to a model, which is also the cache of such calls. The columns are those of
-- ModelCall, with the large ones last.
CREATE TABLE model_calls (
    id         TEXT NOT NULL UNIQUE, -- a ULID, which stays the same when shards are merged
    key        BLOB NOT NULL,
    run        INTEGER NOT NULL, -- the one that made it, or merged it, which may be gone
    reusable   INTEGER NOT NULL,
    provider   TEXT NOT NULL,
    attempts   INTEGER NOT NULL,
    redacted   INTEGER NOT NULL,
    latency_ms REAL NOT NULL,
    usage      TEXT NOT NULL, -- list of Usage
    failure    TEXT,          -- Failure, or NULL if there is a reply
    reply      TEXT,
    request    TEXT NOT NULL
) STRICT;
CREATE INDEX model_calls_by_key ON model_calls (substr(key, 1, 6));

-- The model calls of each execution, in order.
CREATE TABLE transcripts (
    execution  INTEGER NOT NULL REFERENCES executions,
    position   INTEGER NOT NULL, -- from 0
    model_call TEXT NOT NULL REFERENCES model_calls (id),
    from_cache INTEGER NOT NULL,
    PRIMARY KEY (execution, position)
) STRICT, WITHOUT ROWID;

-- Labels now live in the project's files. This says whether a row of format 1 has been copied there.
ALTER TABLE labels ADD COLUMN is_carried_over INTEGER NOT NULL DEFAULT 0;

-- What each version of a judge made of each labelled answer.
CREATE TABLE label_verdicts (
    criterion BLOB NOT NULL, -- its digest
    answer    BLOB NOT NULL, -- its digest
    judgment  TEXT NOT NULL, -- Judgment
    PRIMARY KEY (criterion, answer)
) STRICT, WITHOUT ROWID;

-- The runs that a sheet of labels was exported from. `clean` keeps them.
CREATE TABLE sheets (run INTEGER PRIMARY KEY REFERENCES runs) STRICT;
