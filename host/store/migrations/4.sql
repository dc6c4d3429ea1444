-- The index of cache keys, which `keys.rs` fills in sorted batches. A row may outlive its execution.
DROP INDEX executions_by_key;
CREATE TABLE execution_keys (
    start     INTEGER NOT NULL, -- the key's first six bytes
    execution INTEGER NOT NULL,
    PRIMARY KEY (start, execution) ON CONFLICT IGNORE
) STRICT, WITHOUT ROWID;

-- One row: the number of the newest execution that `execution_keys` covers.
CREATE TABLE key_coverage (newest INTEGER NOT NULL) STRICT;
INSERT INTO key_coverage VALUES (0);

-- The number of the newest execution is used again once that is removed.
CREATE TRIGGER uncover AFTER DELETE ON executions BEGIN
    UPDATE key_coverage SET newest = (SELECT coalesce(max(number), 0) FROM executions)
        WHERE newest > (SELECT coalesce(max(number), 0) FROM executions);
END;

-- The last check that a suite's dataset passed: a digest of what it depended on, and what it found.
ALTER TABLE suites ADD COLUMN check_key BLOB;
ALTER TABLE suites ADD COLUMN findings TEXT;
