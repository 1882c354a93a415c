"""SQLite and PostgreSQL: connections, transactions, and the few words in which their SQL differs."""
