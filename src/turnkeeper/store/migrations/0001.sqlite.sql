-- FTS5 needs one integer for each row: the owner's number here, shifted left by 32, plus the position.
CREATE TABLE tk_search_owners (number INTEGER PRIMARY KEY, owner BLOB NOT NULL UNIQUE);
CREATE VIRTUAL TABLE tk_search USING fts5(terms, content='', contentless_delete=1, detail=none, tokenize=ascii);
