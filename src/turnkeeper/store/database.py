"""What a dialect provides, and the migrations that both run.

Queries take `?` parameters. `IN [?]` takes a list, and `{among}` a list of integers that may be long.
`{now}` is the database's clock in seconds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar

from turnkeeper.domain.errors import SchemaTooNew

Row = tuple[Any, ...]

SCHEMA_VERSION = 2
_MIGRATIONS = Path(__file__).with_name("migrations")


class Mode(Enum):
    READ = auto()
    """One consistent snapshot."""
    WRITE = auto()
    """Survives a crash of the process, but not power loss. For writes that no caller has been told are saved."""
    DURABLE = auto()


class RawTransaction(ABC):
    """One transaction."""

    failure: ClassVar[type[Exception]]
    """The base class of the driver's errors."""

    @abstractmethod
    def read(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def write(self, sql: str, *parameters: object) -> None:
        """A dialect may hold this back until the next read or the commit."""

    @abstractmethod
    def insert(self, table: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def script(self, sql: str) -> None: ...

    def damage(self) -> list[str]:
        """What the database's own check of its files finds, if it has one."""
        return []


class NeedsTheLock(Exception):
    """Work that began on a snapshot has to read what it writes, so it must run in a write transaction."""


class Deferred(RawTransaction):
    """Reads a snapshot, and holds every write back for `replay`. Its reads do not see those writes."""

    def __init__(self, snapshot: RawTransaction) -> None:
        self._snapshot = snapshot
        self.writes: list[Callable[[RawTransaction], None]] = []

    def read(self, sql: str, *parameters: object) -> list[Row]:
        return self._snapshot.read(sql, *parameters)

    def write(self, sql: str, *parameters: object) -> None:
        self.writes.append(lambda raw: raw.write(sql, *parameters))

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        self.writes.append(lambda raw: raw.insert(table, rows))

    def script(self, sql: str) -> None:
        raise NeedsTheLock

    def replay(self, raw: RawTransaction) -> None:
        for write in self.writes:
            write(raw)


class Database(ABC):
    dialect: ClassVar[str]
    words: ClassVar[dict[str, str]]
    """What each `{word}` in a query or migration stands for."""

    @abstractmethod
    def transaction(self, mode: Mode) -> AbstractContextManager[RawTransaction]:
        """Commits if the block ends normally. Raises our errors, never the driver's."""

    def long_write[Result](self, owner: bytes, work: Callable[[RawTransaction], Result], *, repeatable: bool) -> Result:
        """Run `work` on one owner's rows as a durable transaction that keeps no other owner waiting.

        If it is `repeatable`, it may be run more than once, and only its last run counts.
        """
        with self.transaction(Mode.DURABLE) as raw:
            return work(raw)

    @abstractmethod
    def close(self) -> None: ...

    def scrub(self, *, rewrite: bool = False) -> None:  # noqa: B027
        """Remove every trace of deleted content from the database's files, if this process has access to them."""

    @abstractmethod
    def before_fork(self) -> None: ...

    @abstractmethod
    def after_fork(self, *, child: bool) -> None: ...

    @abstractmethod
    def _version(self, raw: RawTransaction, *, lock: bool) -> int:
        """The schema's version, or 0. With `lock`, no other worker migrates until the transaction ends."""

    def migrate(self) -> None:
        with self.transaction(Mode.READ) as raw:
            if self._checked_version(raw, lock=False) == SCHEMA_VERSION:
                return
        with self.transaction(Mode.DURABLE) as raw:
            for version in range(self._checked_version(raw, lock=True) + 1, SCHEMA_VERSION + 1):
                for name in (f"{version:04}.sql", f"{version:04}.{self.dialect}.sql"):
                    if (path := _MIGRATIONS / name).exists():
                        raw.script(path.read_text().format_map(self.words))
                raw.write("INSERT INTO tk_schema VALUES (?)", version)

    def _checked_version(self, raw: RawTransaction, *, lock: bool) -> int:
        version = self._version(raw, lock=lock)
        if version > SCHEMA_VERSION:
            raise SchemaTooNew(
                f"The database has schema version {version}, and this Turnkeeper knows only up to "
                f"{SCHEMA_VERSION}. Upgrade Turnkeeper."
            )
        return version
