"""The SQLite dialect: one connection per process, in WAL mode, used by one thread at a time."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import apsw
import msgspec

from turnkeeper.domain.errors import Closed, DatabaseError, DatabaseUnavailable, NotATurnkeeperDatabase
from turnkeeper.store.database import Database, Mode, RawTransaction, Row

_APPLICATION_ID = int.from_bytes(b"TnKp")
_LOCK_WAIT, SCRUB_WAIT = 30.0, 10.0
# Closing any descriptor of a file drops the process's locks on it, so no thread may open it meanwhile.
_creating = threading.Lock()


class SqliteDatabase(Database):
    dialect = "sqlite"
    words: ClassVar = {
        "blob": "BLOB",
        "clustered": "WITHOUT ROWID",
        "lock": "",
        "share": "",
        "now": "unixepoch('subsec')",
    }

    def __init__(self, path: str, *, create: bool) -> None:
        self.in_memory = path == ":memory:"
        # A later change of directory must not change which file a forked child opens.
        self.path = path if self.in_memory else os.path.abspath(os.path.expanduser(path))
        self._lock = threading.Lock()
        self._connection: apsw.Connection | None = None
        self._synced: bool | None = None
        self._closed = False
        self._waiting_since = 0.0
        if not self.in_memory:
            with _creating:
                self._touch(create=create)

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[RawTransaction]:
        with self._lock:
            try:
                connection = self._connection or self._connect()
                if mode is not Mode.READ and self._synced != (synced := mode is Mode.DURABLE):
                    connection.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                    self._synced = synced
                try:
                    connection.execute("BEGIN" if mode is Mode.READ else "BEGIN IMMEDIATE")
                    yield _Transaction(connection)
                    connection.execute("COMMIT")
                finally:
                    if connection.in_transaction:
                        connection.execute("ROLLBACK")
            except apsw.Error as error:
                raise self._explained(error) from error

    def backup(self, target: Path) -> None:
        """Copy one snapshot to `target`, on a connection of its own so that turns go on meanwhile."""
        try:
            with closing(self._open()) as source:
                source.execute("VACUUM INTO ?", (str(target),))
        except apsw.Error as error:
            raise self._explained(error) from error

    def scrub(self, *, rewrite: bool = False) -> None:
        """Empty the WAL. `secure_delete` zeroes deleted content, but the WAL keeps older copies of those pages."""
        deadline = time.monotonic() + SCRUB_WAIT
        while not self._empty_wal(rewrite):
            if time.monotonic() > deadline:
                raise DatabaseUnavailable(
                    f"The data is deleted, but a reader of {self.path} keeps a copy in its WAL. Retry."
                )
            rewrite = False
            time.sleep(0.02)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def before_fork(self) -> None:
        """Close the connection: a child that inherited it would act as if it held its parent's file locks."""
        self._lock.acquire()
        if not self.in_memory:
            self._disconnect()

    def after_fork(self, *, child: bool) -> None:
        self._lock.release()

    def _version(self, raw: RawTransaction, *, lock: bool) -> int:
        if raw.read("SELECT 1 FROM sqlite_schema WHERE name = 'tk_schema'"):
            return int(raw.read("SELECT coalesce(max(version), 0) FROM tk_schema")[0][0])
        if lock:
            raw.script(f"PRAGMA application_id = {_APPLICATION_ID}")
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

    def _empty_wal(self, rewrite: bool) -> bool:
        """Try to truncate the WAL, and say whether that worked. It gives up quickly, since writers wait meanwhile."""
        with self._lock:
            try:
                connection = self._connection or self._connect()
                connection.execute(f"PRAGMA synchronous = FULL; {'VACUUM' if rewrite else ''}")
                self._synced = True
                connection.set_busy_timeout(20)
                try:
                    return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
                finally:
                    connection.set_busy_handler(self._wait_for_lock)
            except apsw.Error as error:
                raise self._explained(error) from error

    def _open(self) -> apsw.Connection:
        connection = apsw.Connection(self.path, statementcachesize=256)
        connection.set_busy_handler(self._wait_for_lock)
        return connection

    def _connect(self) -> apsw.Connection:
        if self._closed:
            raise Closed("The keeper is closed.")
        connection = self._open()
        try:
            ours = f"SELECT application_id = {_APPLICATION_ID} FROM pragma_application_id"
            empty = "NOT EXISTS (SELECT 1 FROM sqlite_schema)"
            if not connection.execute(f"SELECT ({ours}) OR {empty}").get:
                raise apsw.NotADBError
            attempt = 0
            # Switching to WAL takes a lock without consulting the busy handler.
            while not self._switch_to_wal(connection):
                if not self._wait_for_lock(attempt):
                    raise apsw.BusyError
                attempt += 1
            # On macOS a plain fsync leaves data in the drive's cache.
            connection.execute("PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -8000").fetchall()
        except BaseException:
            connection.close()
            raise
        self._connection, self._synced = connection, None
        return connection

    @staticmethod
    def _switch_to_wal(connection: apsw.Connection) -> bool:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
        except apsw.BusyError:
            return False
        return True

    def _wait_for_lock(self, attempt: int) -> bool:
        """A busy handler that polls often. SQLite's own backs off to 100 ms, so one process could starve the rest."""
        if attempt == 0:
            self._waiting_since = time.monotonic()
        time.sleep(min(0.0005 * (attempt + 1), 0.005))
        return time.monotonic() - self._waiting_since < _LOCK_WAIT

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _explained(self, error: apsw.Error) -> DatabaseError:
        if isinstance(error, apsw.NotADBError):
            return NotATurnkeeperDatabase(f"{self.path} is not a Turnkeeper database. Choose another path.")
        if isinstance(error, apsw.BusyError):
            return DatabaseUnavailable(f"Another process kept {self.path} locked for {_LOCK_WAIT:g} s. Retry.")
        if isinstance(error, apsw.FullError | apsw.IOError):
            return DatabaseUnavailable(f"Cannot write {self.path}: {error}. Check the disk's free space and retry.")
        return DatabaseError(f"Cannot use {self.path}: {error}.")


class _Transaction(RawTransaction):
    failure = apsw.Error

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def read(self, sql: str, *parameters: Any) -> list[Row]:
        if "[?]" in sql:
            parameters = tuple(msgspec.json.encode(p).decode() if type(p) is list else p for p in parameters)
        return self._connection.execute(_translated(sql), parameters).fetchall()

    def write(self, sql: str, *parameters: object) -> None:
        self.read(sql, *parameters)

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.executemany(f"INSERT INTO {table} VALUES ({'?,' * (len(rows[0]) - 1)}?)", rows)

    def script(self, sql: str) -> None:
        self._connection.execute(sql, can_cache=False).fetchall()

    def damage(self) -> list[str]:
        return [problem for (problem,) in self.read("PRAGMA integrity_check") if problem != "ok"]


@cache
def _translated(sql: str) -> str:
    return sql.format_map(SqliteDatabase.words).replace("[?]", "(SELECT value FROM json_each(?))")
