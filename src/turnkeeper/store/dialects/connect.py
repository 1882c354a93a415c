"""Opens the database that a path or URL names."""

import os
from importlib.util import find_spec

from turnkeeper.domain.errors import InvalidInput, NotConfigured
from turnkeeper.store.database import Database
from turnkeeper.store.dialects.sqlite import SqliteDatabase


def open_database(location: str | os.PathLike[str], *, create: bool, stall: float) -> Database:
    if not isinstance(location, str | os.PathLike) or not (name := os.fspath(location)).strip():
        raise InvalidInput("The database must be a file's path or a postgresql:// URL.")
    database: Database
    if name.startswith(("postgresql://", "postgres://")):
        if not (find_spec("psycopg") and find_spec("psycopg_pool")):
            raise NotConfigured("PostgreSQL's driver is not installed. Install Turnkeeper with its [postgres] extra.")
        from turnkeeper.store.dialects.postgres import PostgresDatabase

        database = PostgresDatabase(name, stall=stall)
    elif "://" in name:
        scheme = name.partition("://")[0]
        raise InvalidInput(f"A {scheme}:// URL is not supported. Give a file's path or a postgresql:// URL.")
    else:
        database = SqliteDatabase(name, create=create)
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database
