"""The PostgreSQL dialect.

Nothing outlives a transaction: no prepared statements, session settings or session locks. That makes it
safe behind a transaction-mode pooler. Writes are held back and sent with the next read or the commit, so
a round trip carries several statements.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from turnkeeper.domain.errors import Closed, DatabaseError, DatabaseUnavailable, InvalidInput
from turnkeeper.store.database import Database, Mode, RawTransaction, Row

_POOL_SIZE = 10
_POOL_WAIT, _BUSY_POOL_WAIT = 2.0, 30.0
_MIGRATION_LOCK = int.from_bytes(b"TnKp")
_ROWS_PER_INSERT = 500
# Every query is written to walk an index and stop early. The planner prefers scans, sorts and other joins because they
# are cheap for a typical user's few rows, but they read all of a heavy user's rows.
_BY_INDEX = "; ".join(
    f"SET LOCAL {setting} = off"
    for setting in ("enable_seqscan", "enable_sort", "enable_hashjoin", "enable_mergejoin", "enable_material", "jit")
)
_DEFAULTS = {
    "connect_timeout": 5,
    "application_name": "turnkeeper",
    "client_encoding": "utf8",
    # Without these, a call to a server that vanished waits for the kernel's two hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class PostgresDatabase(Database):
    dialect = "postgres"
    words: ClassVar = {
        "blob": "BYTEA",
        # Told that a list is long, the planner would walk all of the owner's rows rather than look each number up.
        "among": "= ANY (ARRAY(SELECT unnest(CAST(? AS BIGINT[]))))",
        "bytewise": 'COLLATE "C"',
        "clustered": "",
        "lock": "FOR NO KEY UPDATE",
        "share": "FOR SHARE",
        "now": "date_part('epoch', clock_timestamp())",
    }

    def __init__(self, url: str, *, stall: float) -> None:
        """`stall` is how long a frozen worker may sit on a user's lock before the server ends its session."""
        try:
            self._options: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url)}
        except psycopg.Error:
            # The driver's message would quote the URL, password included.
            raise InvalidInput("The PostgreSQL URL is malformed. Percent-encode special characters.") from None
        guard = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {_BY_INDEX}; SET LOCAL lock_timeout = '60s'; "
            f"SET LOCAL idle_in_transaction_session_timeout = {int(stall * 1000)}"
        )
        self._begin = {
            Mode.READ: f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_BY_INDEX}",
            Mode.WRITE: f"{guard}; SET LOCAL synchronous_commit = off",
            Mode.DURABLE: guard,
        }
        self._options |= {"autocommit": True, "prepare_threshold": None, "cursor_factory": psycopg.ClientCursor}
        self._lock = threading.Lock()
        self._pool: ConnectionPool | None = None
        self._inherited: list[ConnectionPool | None] = []
        self._closed = False

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[RawTransaction]:
        raw = _Transaction(self, self._begin[mode])
        try:
            try:
                yield raw
                raw.read("COMMIT")
            finally:
                raw.release()
        except psycopg.Error as error:
            # After a failover the pool still leads to the old primary. New connections find the new one.
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction) and (pool := self._pool):
                self.discard(pool)
            raise self._explained(error) from None

    def connect(self) -> tuple[ConnectionPool, psycopg.Connection[Any]]:
        pool = self._pool or self._start_pool()
        try:
            return pool, pool.getconn()
        except PoolClosed:
            return self.connect()
        except PoolTimeout:
            # Either the server is down or every connection is in use. A direct connection shows which.
            try:
                psycopg.connect(**self._options).close()
            except psycopg.Error:
                self.discard(pool)
                raise
            return pool, pool.getconn(_BUSY_POOL_WAIT)

    def close(self) -> None:
        self._closed = True
        if self._pool:
            self.discard(self._pool)

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork(self, *, child: bool) -> None:
        if child:
            # The parent's connections must be neither used nor closed here.
            self._inherited.append(self._pool)
            self._pool = None
        self._lock.release()

    def _version(self, raw: RawTransaction, *, lock: bool) -> int:
        if lock:
            raw.write("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
        # Query pg_tables, since the catalog cache could miss a table that was created while we waited for the lock.
        found = "SELECT 1 FROM pg_tables WHERE tablename = 'tk_schema' AND schemaname = ANY (current_schemas(false))"
        if not raw.read(found):
            return 0
        return int(raw.read("SELECT coalesce(max(version), 0) FROM tk_schema")[0][0])

    def _start_pool(self) -> ConnectionPool:
        if self._closed:
            raise Closed("The keeper is closed.")
        # A pool retries in the background and hides the cause. A direct connection fails fast, and says why.
        psycopg.connect(**self._options).close()
        with self._lock:
            if self._pool is None:
                self._pool = ConnectionPool(
                    kwargs=self._options, min_size=1, max_size=_POOL_SIZE, timeout=_POOL_WAIT, open=True
                )
            return self._pool

    def discard(self, pool: ConnectionPool) -> None:
        with self._lock:
            if self._pool is pool:
                self._pool = None
        pool.close()

    def _explained(self, error: psycopg.Error) -> DatabaseError:
        # The primary message, unlike the detail, never quotes a row.
        message = " ".join((error.diag.message_primary or str(error)).split("\n")[0].split())
        if password := self._options.get("password"):
            message = message.replace(password, "***")
        # An unescaped @ in the password leaves its tail in the host's name.
        message = re.sub(r"[^\s'\"]*@", "***@", message)
        # In a URL, a password after the wrong separator becomes part of another setting.
        message = re.sub(r"(?i)(password|pwd)=.*", r"\1=***", message)
        passing = psycopg.errors.IdleInTransactionSessionTimeout, psycopg.errors.ReadOnlySqlTransaction
        if isinstance(error, (psycopg.OperationalError, *passing)):
            return DatabaseUnavailable(
                f"PostgreSQL is unavailable: {message}. Check the server and the URL, and retry."
            )
        return DatabaseError(f"PostgreSQL refused a query: {message}.")


class _Transaction(RawTransaction):
    failure = psycopg.Error

    def __init__(self, database: PostgresDatabase, begin: str) -> None:
        self._database = database
        self._held: tuple[ConnectionPool, psycopg.Connection[Any]] | None = None
        self._statements = [begin]
        self._parameters: list[object] = []

    def read(self, sql: str, *parameters: object) -> list[Row]:
        self.write(sql, *parameters)
        batch, values = ";".join(self._statements), self._parameters
        self._statements, self._parameters = [], []
        first = self._held is None and sql != "COMMIT"
        try:
            return self._send(batch, values)
        except psycopg.OperationalError:
            # An idle connection may have died in the pool. Nothing was committed, so starting over is safe.
            if not (first and self._held and self._held[1].broken):
                raise
            self.release()
            return self._send(batch, values)

    def write(self, sql: str, *parameters: object) -> None:
        self._statements.append(_translated(sql))
        self._parameters += parameters

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            if start:
                self.read("SELECT 1")
            part = rows[start : start + _ROWS_PER_INSERT]
            row = f"({'%s,' * (len(part[0]) - 1)}%s)"
            self._statements.append(f"INSERT INTO {table} VALUES {','.join([row] * len(part))}")
            self._parameters += [value for values in part for value in values]

    def script(self, sql: str) -> None:
        self._statements.append(sql.replace("%", "%%"))

    def release(self) -> None:
        if self._held is None:
            return
        (pool, connection), self._held = self._held, None
        if connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            with suppress(psycopg.OperationalError):  # A connection that is gone has rolled back.
                connection.rollback()
        if connection.broken:
            # One broken connection usually means a restart, which broke all the others too.
            self._database.discard(pool)
        pool.putconn(connection)

    def _send(self, batch: str, values: list[object]) -> list[Row]:
        self._held = self._held or self._database.connect()
        cursor = self._held[1].execute(batch.encode(), values)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


@cache
def _translated(sql: str) -> str:
    return sql.format_map(PostgresDatabase.words).replace("IN [?]", "= ANY (?)").replace("?", "%s")
