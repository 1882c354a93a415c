-- Every key holds `owner`, a digest of the tenant and the user's id, so no query or constraint spans
-- users. Secondary indexes start with what they look up, so that no planner walks a user's rows through
-- the wrong one. Times are microseconds since 1970; leases are seconds on the database's clock.

CREATE TABLE tk_schema (version INTEGER NOT NULL);

-- One row. `master` names the master key, and is NULL in a database that is not encrypted.
CREATE TABLE tk_encryption (salt {blob}, master {blob}, complete INTEGER NOT NULL);
INSERT INTO tk_encryption VALUES (NULL, NULL, 0);

-- Every write locks its owner's row first, so one user's writes happen one at a time.
CREATE TABLE tk_owners (
    owner {blob} PRIMARY KEY,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    secret {blob} NOT NULL,     -- the key of its hashes; if encrypted, that and its data key under the master key
    position BIGINT NOT NULL,   -- of the newest event
    said BIGINT NOT NULL,       -- the newest live event's `said`
    indexed BIGINT NOT NULL,    -- messages up to here are in the search index's segments
    unindexed BIGINT NOT NULL,  -- about how many bytes of messages come after those
    branched BIGINT NOT NULL,   -- random, and changed whenever tk_abandoned is
    revision BIGINT NOT NULL,   -- random, and changed whenever something leaves the index
    noted BIGINT NOT NULL,      -- random, and changed whenever tk_notes is
    marked BIGINT NOT NULL,     -- random, and changed whenever a memory's mark may have
    noticed BIGINT NOT NULL,    -- the rules have read the messages up to here
    unread BIGINT NOT NULL,     -- the first position that the memory model has yet to read, or 0
    imports BIGINT NOT NULL,    -- it was asked to read imported messages too, up to here
    remembered BIGINT NOT NULL, -- position of the newest memory, or 0
    retired BIGINT NOT NULL,    -- the latest `said` at which a memory stopped holding, or 0
    reversed INTEGER NOT NULL,  -- 1 once a decision was taken back in any conversation
    erased BIGINT NOT NULL,     -- how many positions were erased from its log
    secrets INTEGER NOT NULL,   -- 1 once it has had a row in tk_secrets
    grants INTEGER NOT NULL     -- 1 once it has had a row in tk_grants
) {clustered};

-- The log. Rows are only added, except by erasure, and that forgetting empties a memory's events.
CREATE TABLE tk_events (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    conversation BIGINT,
    turn TEXT,
    kind TEXT NOT NULL,
    role TEXT,
    realm BIGINT,               -- a hash of its project and agent, or 0; NULL feeds neither memory nor recall
    parent BIGINT,              -- the message that this one followed, or 0
    cancelled INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    at BIGINT NOT NULL,
    zone INTEGER NOT NULL,      -- minutes by which the user's clock was ahead of UTC
    said BIGINT NOT NULL,       -- like `at`, but for live events it never goes back when the clock does
    body {blob} NOT NULL,
    PRIMARY KEY (owner, position),
    UNIQUE (id, owner)          -- a turn's usage event is named after the turn, so it cannot be billed twice
);
CREATE INDEX tk_events_by_conversation ON tk_events (conversation, owner, position);

CREATE TABLE tk_conversations (
    owner {blob} NOT NULL,
    id TEXT NOT NULL,
    number BIGINT NOT NULL,     -- a log position taken at its creation
    project TEXT,
    agent TEXT,
    memory INTEGER NOT NULL,    -- 0 off, 1 read, 2 read and feed
    head BIGINT NOT NULL,       -- position of the last message on the live branch
    preamble BIGINT NOT NULL,   -- position of the last of its opening system messages
    answered BIGINT NOT NULL,   -- messages up to here belong to finished turns
    turn TEXT,                  -- the latest turn, until something else changes the branch
    anchor BIGINT,              -- where the last prompt's window started
    frame {blob},               -- how to compile that prompt again, while a tool loop is open
    noted BIGINT NOT NULL,      -- its notes cover the messages up to here
    annotated INTEGER NOT NULL, -- 1 once it has had a note
    state {blob},               -- the sum of the state changes that hold on its branch
    PRIMARY KEY (owner, id)
) {clustered};
CREATE INDEX tk_conversations_by_number ON tk_conversations (number, owner);

-- The messages on each conversation's live branch. A fork shares its parent's.
CREATE TABLE tk_branches (
    owner {blob} NOT NULL,
    conversation BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (owner, conversation, position)
) {clustered};
CREATE INDEX tk_branches_by_message ON tk_branches (position, owner);

-- Events that hold in a conversation while a message is on its branch: state changes, summaries and handoffs.
CREATE TABLE tk_anchors (
    owner {blob} NOT NULL,
    conversation BIGINT NOT NULL,
    kind TEXT NOT NULL,
    anchor BIGINT NOT NULL,     -- that message's position, or 0 for always
    event BIGINT NOT NULL,
    PRIMARY KEY (owner, conversation, kind, anchor, event)
) {clustered};

-- Summary items, tool digests and handed items. They derive from the branch and its anchored events.
CREATE TABLE tk_notes (
    owner {blob} NOT NULL,
    conversation BIGINT NOT NULL,
    position BIGINT NOT NULL,
    number BIGINT NOT NULL,
    lane INTEGER NOT NULL,
    until BIGINT NOT NULL,      -- position of the message that ended it, or 0
    reverses INTEGER NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (owner, conversation, position, number)
);
CREATE INDEX tk_notes_open ON tk_notes (conversation, owner, lane, position, number) WHERE until = 0;
CREATE INDEX tk_notes_ended ON tk_notes (conversation, owner, until) WHERE until > 0;
CREATE INDEX tk_notes_reversing ON tk_notes (conversation, owner) WHERE reverses = 1;

-- Conversations that the memory model has yet to summarise.
CREATE TABLE tk_unsummarised (
    owner {blob} NOT NULL,
    conversation BIGINT NOT NULL,
    upto BIGINT NOT NULL,
    imports BIGINT NOT NULL,    -- it was asked to read imported messages too, up to here
    PRIMARY KEY (owner, conversation)
) {clustered};

CREATE TABLE tk_turns (
    owner {blob} NOT NULL,
    id TEXT NOT NULL,           -- a digest of the idempotency key, so the primary key holds the claim
    conversation BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    status TEXT NOT NULL,
    lease BIGINT NOT NULL,      -- random for each attempt; every write of a worker must present it
    renewed DOUBLE PRECISION NOT NULL,
    lasts DOUBLE PRECISION NOT NULL,
    streaming INTEGER NOT NULL,
    cancelling INTEGER NOT NULL,
    reply BIGINT,
    opening {blob} NOT NULL,
    plan {blob} NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE UNIQUE INDEX tk_turns_one_running ON tk_turns (conversation, owner) WHERE status = 'running';

-- The line of callers waiting for a busy conversation.
CREATE TABLE tk_waiters (
    owner {blob} NOT NULL,
    conversation BIGINT NOT NULL,
    ticket BIGINT NOT NULL,
    caller BIGINT NOT NULL,
    renewed DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (owner, conversation, caller)
) {clustered};

-- The text so far of replies that are streaming. Emptied when their turn ends.
CREATE TABLE tk_chunks (
    owner {blob} NOT NULL,
    turn TEXT NOT NULL,
    start BIGINT NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (owner, turn, start)
);

-- Each row is one version of a fact. Its text is in the event at the same position.
CREATE TABLE tk_memories (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    slot BIGINT NOT NULL,       -- a keyed hash of its key, or of its content: versions share it
    status TEXT NOT NULL,
    contends INTEGER NOT NULL,  -- 1: passed the gate and has a live source, so it may hold its slot
    said BIGINT NOT NULL,
    profile INTEGER NOT NULL,   -- its claim to a place in every prompt, or 0
    supersedes TEXT,
    updated BIGINT NOT NULL,
    retired BIGINT,             -- the `said` at which it stopped holding
    mark {blob},
    expires BIGINT NOT NULL,
    scope BIGINT NOT NULL,      -- a keyed hash of its scope, or 0 for the widest
    used BIGINT NOT NULL,       -- when it last served a turn, to the day
    successes INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    PRIMARY KEY (owner, position)
);
CREATE UNIQUE INDEX tk_memories_one_active ON tk_memories (slot, owner) WHERE status = 'active';
CREATE INDEX tk_memories_uncertain ON tk_memories (slot, owner) WHERE status = 'uncertain';
CREATE INDEX tk_memories_by_slot ON tk_memories (slot, owner, contends, said, position);
CREATE INDEX tk_memories_profile ON tk_memories (owner, profile, position) WHERE status = 'active' AND profile > 0;
CREATE INDEX tk_memories_retired ON tk_memories (owner, retired) WHERE retired IS NOT NULL;

CREATE TABLE tk_sources (
    owner {blob} NOT NULL,
    memory BIGINT NOT NULL,
    source BIGINT NOT NULL,
    PRIMARY KEY (owner, memory, source)
);
CREATE INDEX tk_sources_by_message ON tk_sources (source, owner);

-- Keyed hashes of the words that find each version which may enter a prompt.
CREATE TABLE tk_memory_terms (
    owner {blob} NOT NULL,
    term BIGINT NOT NULL,
    memory BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    scope BIGINT NOT NULL,
    PRIMARY KEY (owner, term, memory)
) {clustered};
CREATE INDEX tk_memory_terms_by_memory ON tk_memory_terms (memory, owner);

-- The search index. Each row holds the postings of the messages from the row before it up to `position`.
CREATE TABLE tk_segments (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    size INTEGER NOT NULL,
    body {blob} NOT NULL,
    PRIMARY KEY (owner, position)
);

-- Messages that no live branch holds. They stay in the index, since a rewind may bring them back.
CREATE TABLE tk_abandoned (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (owner, position)
) {clustered};

-- Each embedding model that has been used, known by what it makes of some fixed sentences.
CREATE TABLE tk_embedders (space INTEGER PRIMARY KEY, name TEXT NOT NULL, probe {blob} NOT NULL);

CREATE TABLE tk_vectors (
    owner {blob} NOT NULL,
    space INTEGER NOT NULL,
    position BIGINT NOT NULL,
    memory INTEGER NOT NULL,
    body {blob} NOT NULL,       -- a vector for each passage, with a signed byte for each number
    PRIMARY KEY (owner, space, position)
);

-- Turns that were erased, so that a retry does not bring one back. These rows outlast their owner's.
CREATE TABLE tk_erased (
    owner {blob} NOT NULL,
    turn TEXT NOT NULL,
    PRIMARY KEY (owner, turn)
) {clustered};

-- Keyed hashes of the credentials that a user typed, by which an echo of one is known.
CREATE TABLE tk_secrets (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    word BIGINT NOT NULL,
    PRIMARY KEY (owner, position, word)
) {clustered};

CREATE TABLE tk_grants (
    owner {blob} NOT NULL,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    PRIMARY KEY (owner, scope, name)
) {clustered};

-- Who wrote each of a project's or an org's memories, so that erasing them reaches it.
CREATE TABLE tk_authors (
    owner {blob} NOT NULL,
    position BIGINT NOT NULL,
    author {blob} NOT NULL,
    PRIMARY KEY (owner, position)
) {clustered};
CREATE INDEX tk_authors_by_author ON tk_authors (author);

-- Keyed hashes of the replies that were given to transcripts, by which a later transcript finds its conversation.
-- At position 0, those of erased messages, which a transcript may not bring back.
CREATE TABLE tk_replies (
    owner {blob} NOT NULL,
    digest BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (owner, digest, position)
) {clustered};

-- The server's keys. `owner` and `name` are set if one is for a single user.
CREATE TABLE tk_keys (
    digest {blob} PRIMARY KEY,
    owner {blob},
    id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    name TEXT,
    org TEXT,
    created BIGINT NOT NULL,
    expires BIGINT
) {clustered};
CREATE INDEX tk_keys_by_owner ON tk_keys (owner);
CREATE INDEX tk_keys_by_expiry ON tk_keys (expires);

-- The outbox. One row stands for all of an owner's pending work of one kind.
CREATE TABLE tk_jobs (
    owner {blob} NOT NULL,
    kind TEXT NOT NULL,
    due DOUBLE PRECISION,       -- when it may next be claimed; NULL when parked
    lease BIGINT,
    attempts INTEGER NOT NULL,
    error TEXT,
    trace TEXT,                 -- the W3C traceparent of what queued it
    PRIMARY KEY (owner, kind)
) {clustered};
CREATE INDEX tk_jobs_due ON tk_jobs (due);
