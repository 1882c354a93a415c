"""A process's connections to one SQLite file. Any of them may read or write."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import apsw

from turnkeeper.domain.errors import Closed

APPLICATION_ID = int.from_bytes(b"TnKp")
LOCK_WAIT = 30.0
_MOST_IDLE = 8


class Connection(apsw.Connection):
    def __init__(self, path: str) -> None:
        super().__init__(path, statementcachesize=256)
        self._synced: bool | None = None
        self.wal_pages = 0
        """The WAL's length after the last commit."""
        self.set_busy_handler(_Patience())
        # This replaces SQLite's own hook, which would run a checkpoint inside the commit.
        self.set_wal_hook(_note_wal_pages)

    def checkpoint(self) -> None:
        """Copy what it can of the WAL into the database. It waits for nobody."""
        self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def set_synced(self, synced: bool) -> None:
        if synced != self._synced:
            self.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced

    @contextmanager
    def impatient(self) -> Iterator[None]:
        self.set_busy_timeout(20)
        try:
            yield
        finally:
            self.set_busy_handler(_Patience())


class Connections:
    """The connection that was used last is lent first, since another's write would have emptied its page cache."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._changed = threading.Condition(threading.Lock())
        self._idle: list[Connection] = []
        self._lent = 0
        self._paused = self._closed = False

    @property
    def in_use(self) -> bool:
        return self._lent > 0

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        with self._changed:
            while self._paused:
                self._changed.wait()
            if self._closed:
                raise Closed("The keeper is closed.")
            connection = self._idle.pop() if self._idle else None
            self._lent += 1
        try:
            yield (connection := connection or _connect(self._path))
        finally:
            with self._changed:
                if connection and (self._closed or len(self._idle) >= _MOST_IDLE):
                    connection.close()
                elif connection:
                    self._idle.append(connection)
                self._lent -= 1
                if self._paused:
                    self._changed.notify_all()

    def close(self) -> None:
        """A connection that is in use is closed when it comes back."""
        with self._changed:
            self._closed = True
            self._close_idle()

    def before_fork(self) -> None:
        """Close every connection: a child that inherited one would act as if it held its parent's file locks."""
        self._changed.acquire()
        self._paused = True
        self._changed.wait_for(lambda: not self._lent)
        if self._path != ":memory:":
            self._close_idle()

    def after_fork(self) -> None:
        self._paused = False
        self._changed.notify_all()
        self._changed.release()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Patience:
    """A busy handler that polls often. SQLite's own backs off to 100 ms, so one process could starve the rest."""

    _since = 0.0

    def __call__(self, attempt: int) -> bool:
        if attempt == 0:
            self._since = time.monotonic()
        time.sleep(min(0.0005 * (attempt + 1), 0.005))
        return time.monotonic() - self._since < LOCK_WAIT


def _note_wal_pages(connection: apsw.Connection, _: str, pages: int) -> int:
    cast(Connection, connection).wal_pages = pages
    return apsw.SQLITE_OK


def _connect(path: str) -> Connection:
    connection = Connection(path)
    try:
        ours = f"SELECT application_id = {APPLICATION_ID} FROM pragma_application_id"
        empty = "NOT EXISTS (SELECT 1 FROM sqlite_schema)"
        if not connection.execute(f"SELECT ({ours}) OR {empty}").get:
            raise apsw.NotADBError
        attempt, wait = 0, _Patience()
        # Switching to WAL takes a lock without consulting the busy handler.
        while not _switch_to_wal(connection):
            if not wait(attempt):
                raise apsw.BusyError
            attempt += 1
        # On macOS a plain fsync leaves data in the drive's cache.
        connection.execute("PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -8000").fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def _switch_to_wal(connection: Connection) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
    except apsw.BusyError:
        return False
    return True
