"""Copies a SQLite database while it is in use."""

import os

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.formats.files import new_file
from turnkeeper.store.dialects.sqlite import SqliteDatabase


def backup(db: Transactions, path: str | os.PathLike[str]) -> None:
    if not isinstance(db.database, SqliteDatabase) or db.database.in_memory:
        raise InvalidInput("Only a SQLite file can be backed up this way. For PostgreSQL, use pg_dump.")
    with new_file(path) as partial:
        db.database.backup(partial)
