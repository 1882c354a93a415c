"""The SQLite dialect: a file in WAL mode, with any number of readers and one writer at a time."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, cast

import apsw
import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import Closed, DatabaseError, DatabaseUnavailable, NotATurnkeeperDatabase
from turnkeeper.store.database import Database, Mode, RawTransaction, Row
from turnkeeper.store.dialects.sqlite_connections import APPLICATION_ID, LOCK_WAIT, Connection, Connections
from turnkeeper.store.dialects.sqlite_copy import OwnerCopy

SCRUB_WAIT, _FOR_OUR_READERS = 10.0, 12
# If another worker writes the same owner during each of this many runs on a copy, the work is done under the lock.
_RUNS_ON_A_COPY = 3
# SQLite's own default.
_PAGES_FOR_A_CHECKPOINT = 1000
# Closing any descriptor of a file drops the process's locks on it, so no thread may open it meanwhile.
_creating = threading.Lock()


class SqliteDatabase(Database):
    dialect = "sqlite"
    words: ClassVar = {
        "blob": "BLOB",
        "among": "IN [?]",
        "bytewise": "",
        "clustered": "WITHOUT ROWID",
        "lock": "",
        "share": "",
        "now": "unixepoch('subsec')",
    }

    def __init__(self, path: str, *, create: bool) -> None:
        self.in_memory = path == ":memory:"
        # A later change of directory must not change which file a forked child opens.
        self.path = path if self.in_memory else os.path.abspath(os.path.expanduser(path))
        self._connections = Connections(self.path)
        self._writing, self._checkpointing = threading.Lock(), threading.Lock()
        if not self.in_memory:
            with _creating:
                self._touch(create=create)

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[RawTransaction]:
        with self._connection(writing=mode is not Mode.READ) as connection:
            if mode is not Mode.READ:
                connection.set_synced(mode is Mode.DURABLE)
            connection.wal_pages = 0
            try:
                connection.execute("BEGIN" if mode is Mode.READ else "BEGIN IMMEDIATE")
                yield _Transaction(connection)
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
            due = connection.wal_pages >= _PAGES_FOR_A_CHECKPOINT
        if due:
            self._checkpoint()

    def long_write[Result](self, owner: bytes, work: Callable[[RawTransaction], Result], *, repeatable: bool) -> Result:
        for _ in range(0 if self.in_memory else _RUNS_ON_A_COPY):
            # The copy opens the file too, so a fork must wait for it as for a lent connection.
            with self._connection(writing=False):
                copy = OwnerCopy(self.path, owner)
            with closing(copy):
                try:
                    result, changes = work(_Transaction(copy.connection)), copy.changes()
                except apsw.Error as error:
                    raise self._explained(error) from error
                with self.transaction(Mode.DURABLE) as live:
                    if copy.publish(changes, cast(_Transaction, live).connection):
                        return result
            if not repeatable:
                raise DatabaseUnavailable("Another worker wrote to the same user meanwhile. Retry.")
        return super().long_write(owner, work, repeatable=repeatable)

    def backup(self, target: Path) -> None:
        """Copy one snapshot to `target`. Turns go on meanwhile."""
        with self._connection(writing=False) as source:
            source.execute("VACUUM INTO ?", (str(target),))

    def scrub(self, *, rewrite: bool = False) -> None:
        """Empty the WAL. `secure_delete` zeroes deleted content, but the WAL keeps older copies of those pages."""
        began = time.monotonic()
        while not self._empty_wal(rewrite):
            # Our own readers are sure to end, so they are waited for longer than another process's.
            if time.monotonic() - began > SCRUB_WAIT * (_FOR_OUR_READERS if self._connections.in_use else 1):
                raise DatabaseUnavailable(
                    f"The data is deleted, but a reader of {self.path} keeps a copy in its WAL. Retry."
                )
            rewrite = False
            time.sleep(0.02)

    def close(self) -> None:
        with self._writing:
            self._connections.close()

    def before_fork(self) -> None:
        self._writing.acquire()
        self._connections.before_fork()

    def after_fork(self, *, child: bool) -> None:
        if child:
            self._checkpointing = threading.Lock()
        self._connections.after_fork()
        self._writing.release()

    def _version(self, raw: RawTransaction, *, lock: bool) -> int:
        if raw.read("SELECT 1 FROM sqlite_schema WHERE name = 'tk_schema'"):
            return int(raw.read("SELECT coalesce(max(version), 0) FROM tk_schema")[0][0])
        if lock:
            raw.script(f"PRAGMA application_id = {APPLICATION_ID}")
        return 0

    def _touch(self, *, create: bool) -> None:
        """Create the file so that only its owner can read it. SQLite gives the WAL the same permissions."""
        if os.path.isfile(self.path):
            return
        if not create:
            raise DatabaseError(f"There is no database at {self.path}.")
        try:
            with suppress(FileExistsError):
                Path(self.path).touch(0o600, exist_ok=False)
        except (OSError, ValueError) as error:
            raise DatabaseError(f"Cannot create {self.path}: {getattr(error, 'strerror', error)}.") from error

    def _checkpoint(self) -> None:
        """Writers go on during the first pass. The second takes what they added, so that the WAL can start over."""
        if not self._checkpointing.acquire(blocking=False):
            return
        try:
            # The commit stands whatever happens here, and the next one tries again.
            with suppress(DatabaseError, Closed):
                for writing in (False, True):
                    with self._connection(writing=writing) as connection:
                        connection.checkpoint()
        finally:
            self._checkpointing.release()

    def _empty_wal(self, rewrite: bool) -> bool:
        """Try to truncate the WAL, and say whether that worked. It gives up quickly, since writers wait meanwhile."""
        with self._connection(writing=False) as connection:
            # This does most of the copying, and blocks nobody.
            connection.set_synced(True)
            connection.checkpoint()
        with self._connection(writing=True) as connection:
            connection.set_synced(True)
            if rewrite:
                connection.execute("VACUUM")
            with connection.impatient():
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]

    @contextmanager
    def _connection(self, *, writing: bool) -> Iterator[Connection]:
        """A database in memory is its one connection, so there even readers take turns."""
        try:
            if writing or self.in_memory:
                with self._writing, pacing.blocking_others(), self._connections.lend() as connection:
                    yield connection
            else:
                with self._connections.lend() as connection:
                    yield connection
        except apsw.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: apsw.Error) -> DatabaseError:
        if isinstance(error, apsw.NotADBError):
            return NotATurnkeeperDatabase(f"{self.path} is not a Turnkeeper database. Choose another path.")
        if isinstance(error, apsw.BusyError):
            return DatabaseUnavailable(f"Another process kept {self.path} locked for {LOCK_WAIT:g} s. Retry.")
        if isinstance(error, apsw.FullError | apsw.IOError):
            return DatabaseUnavailable(f"Cannot write {self.path}: {error}. Check the disk's free space and retry.")
        return DatabaseError(f"Cannot use {self.path}: {error}.")


class _Transaction(RawTransaction):
    failure = apsw.Error

    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection

    def read(self, sql: str, *parameters: Any) -> list[Row]:
        if "[?]" in sql or "{among}" in sql:
            parameters = tuple(msgspec.json.encode(p).decode() if type(p) is list else p for p in parameters)
        return self.connection.execute(_translated(sql), parameters).fetchall()

    def write(self, sql: str, *parameters: object) -> None:
        self.read(sql, *parameters)

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            self.connection.executemany(f"INSERT INTO {table} VALUES ({'?,' * (len(rows[0]) - 1)}?)", rows)

    def script(self, sql: str) -> None:
        self.connection.execute(sql, can_cache=False).fetchall()

    def damage(self) -> list[str]:
        return [problem for (problem,) in self.read("PRAGMA integrity_check") if problem != "ok"]


@cache
def _translated(sql: str) -> str:
    return sql.format_map(SqliteDatabase.words).replace("[?]", "(SELECT value FROM json_each(?))")
