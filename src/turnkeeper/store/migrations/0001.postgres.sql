CREATE TABLE tk_search (
    owner BYTEA NOT NULL,
    position BIGINT NOT NULL,
    terms BIGINT[] NOT NULL,
    PRIMARY KEY (owner, position)
);
-- Every search reads the whole pending list, so keep it at its smallest.
CREATE INDEX tk_search_terms ON tk_search USING GIN (terms) WITH (gin_pending_list_limit = 64);
