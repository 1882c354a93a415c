"""All SQL. Queries are written once, in the subset that SQLite and PostgreSQL share."""
