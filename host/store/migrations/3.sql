-- What has been said in episodes that have not ended. A whole episode is an artifact of its execution.
CREATE TABLE messages (
    run       INTEGER NOT NULL,
    case_id   TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    number    INTEGER NOT NULL, -- from 0
    message   TEXT NOT NULL, -- ChatMessage
    PRIMARY KEY (run, case_id, replicate, number)
) STRICT;
