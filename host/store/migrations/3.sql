-- What has been said in episodes that have not ended. A whole episode is an artifact of its execution.
CREATE TABLE messages (
    run       INTEGER NOT NULL,
    case_id   TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    number    INTEGER NOT NULL, -- from 0
    message   TEXT NOT NULL, -- ChatMessage
    PRIMARY KEY (run, case_id, replicate, number)
) STRICT;

-- A list of Figure, so that a history need not read every case again. NULL if the run has not ended, or is older.
ALTER TABLE runs ADD COLUMN figures TEXT;

CREATE INDEX failed_executions ON executions (number) WHERE failure IS NOT NULL;
