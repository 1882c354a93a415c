-- The memory model reads one conversation at a time, and gives each a title and a one-line summary.
ALTER TABLE tk_conversations ADD COLUMN model_cursor BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tk_conversations ADD COLUMN overview {blob};

-- For a job that waits for a pause, when it runs regardless. For a parked one, when it is tried again unasked.
ALTER TABLE tk_jobs ADD COLUMN deadline DOUBLE PRECISION;

-- Decisions about memory that hold only while the message that asked for them is on a live branch.
CREATE TABLE tk_requests (
    owner {blob} NOT NULL,
    message BIGINT NOT NULL,
    decision BIGINT NOT NULL,   -- position of its memory event
    holds INTEGER NOT NULL,
    PRIMARY KEY (owner, message, decision)
) {clustered};

-- Messages that decisions keep from models. A negative position stands for the replies to that message.
CREATE TABLE tk_hidden (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    decision BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (owner, position, decision)
) {clustered};

-- Every current fact now has some claim to the profile.
UPDATE tk_memories SET profile = 1 WHERE profile = 0 AND status <> 'forgotten';

-- Search knows more scripts, stems and identifiers, and what a message tells of its writer.
INSERT INTO tk_jobs (owner, kind, due, attempts)
SELECT owner, 'reindex', 0, 0 FROM tk_owners WHERE indexed > 0 OR remembered > 0;

-- Counts an owner's write transactions, so that work done on a snapshot can tell whether it still holds.
ALTER TABLE tk_owners ADD COLUMN writes BIGINT NOT NULL DEFAULT 0;

-- Unless this index is known to be unique, SQLite prefers to walk all of a user's conversations.
DROP INDEX tk_conversations_by_number;
CREATE UNIQUE INDEX tk_conversations_by_number ON tk_conversations (number, owner);

-- From this position on, a branch holds something that must stay in it. Its replies then feed neither memory nor recall.
ALTER TABLE tk_conversations ADD COLUMN private_from BIGINT NOT NULL DEFAULT 0;
UPDATE tk_conversations SET private_from = coalesce((
    SELECT min(e.position) FROM tk_branches b CROSS JOIN tk_events e
    WHERE b.owner = tk_conversations.owner AND b.conversation = tk_conversations.number
    AND e.owner = b.owner AND e.position = b.position AND e.realm IS NULL), 0);

-- What the application says of a conversation: its title and metadata, and whether it is archived.
ALTER TABLE tk_conversations ADD COLUMN labels {blob};
ALTER TABLE tk_conversations ADD COLUMN archived INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tk_owners_by_name ON tk_owners (tenant, name {bytewise});

-- How to put a turn's prompt together again. It holds ids and keyed hashes, never text.
ALTER TABLE tk_turns ADD COLUMN recipe {blob};

-- Totals of model calls. They outlast the conversations that they came from, since those were paid for.
CREATE TABLE tk_usage (
    owner {blob} NOT NULL,
    day BIGINT NOT NULL,        -- days since 1970, in UTC
    model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    reasoning_tokens BIGINT NOT NULL,
    PRIMARY KEY (owner, day, model, purpose)
) {clustered};
INSERT INTO tk_jobs (owner, kind, due, attempts) SELECT DISTINCT owner, 'count', 0, 0 FROM tk_events WHERE kind = 'usage';
