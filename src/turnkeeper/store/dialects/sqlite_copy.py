"""A private copy of one owner's rows, on which a long write can run while others use the file.

SQLite has one writer at a time. So the work is done here, SQLite's session extension records the rows that differ at
the end, and only those are written under the lock.
"""

import apsw

from turnkeeper.store.database import Row

_SCHEMA = (
    "SELECT sql FROM live.sqlite_schema WHERE sql IS NOT NULL AND tbl_name GLOB 'tk_*' AND type IN ('table', 'index')"
)
_OWNED = (
    "SELECT t.name FROM main.sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'owner'"
)


class OwnerCopy:
    def __init__(self, path: str, owner: bytes) -> None:
        # With no name, it stays in memory while it is small, and is deleted when it is closed.
        self.connection, self._owner = apsw.Connection("", statementcachesize=256), owner
        self.connection.set_busy_timeout(30_000)
        run = self.connection.execute
        run("PRAGMA secure_delete = ON; PRAGMA cache_size = -64000; ATTACH ? AS live; BEGIN", (path,)).fetchall()
        for (definition,) in run(_SCHEMA).fetchall():
            run(str(definition), can_cache=False)
        for (table,) in run(_OWNED).fetchall():
            run(f"INSERT INTO main.{table} SELECT * FROM live.{table} WHERE owner = ?", (owner,))
        run("INSERT INTO main.tk_encryption SELECT * FROM live.tk_encryption; COMMIT; DETACH live; BEGIN")
        self._copied = self._state_of(self.connection)
        self._session = apsw.Session(self.connection, "main")
        self._session.attach()

    def changes(self) -> bytes:
        return self._session.changeset()

    def publish(self, changes: bytes, live: apsw.Connection) -> bool:
        """Apply the changes in `live`'s transaction, unless the owner's rows have changed there since the copy."""
        if self._state_of(live) != self._copied:
            return False
        apsw.Changeset.apply(changes, live, conflict=_overrule_renewals)
        return True

    def close(self) -> None:
        self._session.close()
        self.connection.close()

    def _state_of(self, connection: apsw.Connection) -> list[Row]:
        """A job's lease and the master key are the only things that change without the owner's count of writes."""
        owner = (self._owner,)
        return [
            *connection.execute("SELECT * FROM tk_owners WHERE owner = ?", owner),
            *connection.execute("SELECT kind, lease FROM tk_jobs WHERE owner = ? ORDER BY kind", owner),
            *connection.execute("SELECT * FROM tk_encryption"),
        ]


def _overrule_renewals(conflict: int, change: apsw.TableChange) -> int:
    """Meanwhile, a lease may have been renewed or a job's time moved. Any other conflict is a fault, and aborts."""
    renewed = conflict == apsw.SQLITE_CHANGESET_DATA and change.name in ("tk_turns", "tk_jobs")
    return apsw.SQLITE_CHANGESET_REPLACE if renewed else apsw.SQLITE_CHANGESET_ABORT
