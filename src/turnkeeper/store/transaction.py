"""A transaction that is confined to one owner's rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from hashlib import blake2b
from typing import Any, NamedTuple, Protocol

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import DatabaseError
from turnkeeper.domain.messages import text_of
from turnkeeper.store.database import Deferred, NeedsTheLock, RawTransaction, Row
from turnkeeper.store.owners import COLUMNS, INSERT, SELECT, Identity, Owner


class Undone(Exception):
    """A savepoint was rolled back. The transaction can go on."""


class Cipher(Protocol):
    def seal(self, content: bytes, owner: bytes) -> bytes: ...

    def open(self, sealed: bytes, owner: bytes) -> bytes: ...


class Keyring(Protocol):
    def new_secret(self, raw: RawTransaction, owner: bytes, hash_key: bytes | None = None) -> bytes: ...

    def keys(self, owner: bytes, secret: bytes) -> tuple[bytes, Cipher | None]:
        """The key of an owner's hashes, and the cipher of their content."""


class Stored(Protocol):
    @property
    def body(self) -> bytes: ...

    @property
    def conversation(self) -> int | None: ...


class Redactor(Protocol):
    def for_memory(self, tx: Tx, text: str, conversation: int | None = None, *, mask: bool = False) -> str: ...

    def mask_detected(self, text: str) -> str: ...

    def for_log(self, data: Any) -> Any: ...

    def for_model(self, text: str) -> str: ...

    def record_secrets(self, tx: Tx, position: int, role: str, text: str, previous: Callable[[], str]) -> None: ...

    def secrets_in(self, tx: Tx, text: str, conversation: int | None) -> set[int]: ...


class Hooks(NamedTuple):
    """What a transaction needs from the layers above."""

    keyring: Keyring
    redactor: Redactor
    trace: Callable[[], str | None]
    """Gives the current W3C traceparent."""


class Tx:
    """A transaction on one user's rows. The owner is the first parameter of each query."""

    def __init__(self, raw: RawTransaction, identity: Identity, now: int, hooks: Hooks, *, lock: bool) -> None:
        self._hooks, self.redactor, self.trace = hooks, hooks.redactor, hooks.trace
        self.raw = raw
        self.identity = identity
        self.now = now
        self.queued = False
        self.unfinished = False
        """Whether it stored more messages than it had time to process."""
        self.wrote_text = False
        """Whether it has logged a memory, or a message that feeds recall."""
        rows = self.read(SELECT + " {lock}" if lock else SELECT)
        self.is_new = not rows
        if not rows and lock:
            self.write(
                INSERT,
                identity.tenant,
                identity.name,
                hooks.keyring.new_secret(raw, identity.key),
            )
            rows = self.read(SELECT + " {lock}")
        self._loaded = rows[0] if rows else (b"",)
        self.owner = Owner(*self._loaded)
        self.committed = self.owner.position
        """Events past this position were logged by this transaction, and may yet be rolled back."""
        self._index_version_at_start = self.owner.index_version
        self._last_ends: tuple[object, str] = None, ""
        self._unlock()

    def beside(self, identity: Identity) -> Tx:
        """Reads another owner's rows in the same transaction."""
        return Tx(self.raw, identity, self.now, self._hooks, lock=False)

    @property
    def is_deferred(self) -> bool:
        return isinstance(self.raw, Deferred)

    @property
    def sees_its_index_version(self) -> bool:
        """False if writes that are still held back have changed it. Nothing may then be cached under it."""
        return not self.is_deferred or self.owner.index_version == self._index_version_at_start

    def need_the_lock(self) -> None:
        """Call this before work that reads what it has written."""
        if self.is_deferred:
            raise NeedsTheLock

    def set_secret(self, secret: bytes) -> None:
        self.update("tk_owners", "TRUE", secret=secret)
        self.owner.secret = secret
        self._unlock()

    def text(self, message: Stored) -> str:
        """A stored message's text, redacted for use in memory, summaries and recall."""
        return self.redactor.for_memory(self, text_of(self.decode(message.body)), message.conversation)

    def text_at_the_ends(self, message: Stored) -> str:
        """Like `text`, but without the middle of a long message, which no rule or memory model reads."""
        # The summary and the rules read a new message one after the other, both under the lock.
        key = message.body, message.conversation, self.owner.index_version
        if key != self._last_ends[0]:
            ends = pacing.ends(text_of(self.decode(message.body)))
            self._last_ends = key, self.redactor.for_memory(self, ends, message.conversation)
        return self._last_ends[1]

    def read(self, sql: str, *parameters: object) -> list[Row]:
        return self.raw.read(sql, self.identity.key, *parameters)

    def write(self, sql: str, *parameters: object) -> None:
        self.raw.write(sql, self.identity.key, *parameters)

    def update(self, table: str, where: str, *parameters: object, **values: object) -> None:
        columns = ", ".join(f"{column} = ?" for column in values)
        sql = f"UPDATE {table} SET {columns} WHERE owner = ? AND {where}"
        self.raw.write(sql, *values.values(), self.identity.key, *parameters)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        self.raw.insert(table, [(self.identity.key, *row) for row in rows])

    def next_position(self) -> int:
        self.owner.position += 1
        return self.owner.position

    def encode(self, content: object) -> bytes:
        return self.seal(msgspec.json.encode(content))

    def decode(self, stored: bytes, kind: Any = Any) -> Any:
        return msgspec.json.decode(self.unseal(stored), type=kind)

    def seal(self, content: bytes) -> bytes:
        """Encrypt content if the owner has a data key. All stored content goes through this and `unseal`."""
        return self.cipher.seal(content, self.identity.key) if self.cipher else content

    def unseal(self, stored: bytes) -> bytes:
        return self.cipher.open(stored, self.identity.key) if self.cipher else stored

    def keyed_hash(self, text: str | bytes) -> int:
        """A 48-bit hash under this owner's secret: it reveals nothing, and matches no other user's."""
        hasher = self._hasher.copy()
        hasher.update(text.encode() if isinstance(text, str) else text)
        return int.from_bytes(hasher.digest())

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises anything but a database error, undo only its own writes and raise `Undone`."""
        before = copy(self.owner)
        self.raw.write("SAVEPOINT attempt")
        try:
            yield
        except self.raw.failure, DatabaseError:
            raise
        except Exception as error:
            self.raw.write("ROLLBACK TO SAVEPOINT attempt")
            self.owner = before
            raise Undone(type(error).__name__) from error

    def save(self) -> None:
        """Write back the owner's counters, if they moved."""
        if (row := msgspec.structs.astuple(self.owner)) != self._loaded:
            self.update("tk_owners", "TRUE", **dict(zip(COLUMNS[1:], row[1:], strict=True)))

    def _unlock(self) -> None:
        secret = self.owner.secret
        self.hash_key, self.cipher = self._hooks.keyring.keys(self.identity.key, secret) if secret else (b"", None)
        self._hasher = blake2b(key=self.hash_key, digest_size=6)
