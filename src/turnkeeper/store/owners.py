"""The owner of every row, and the transaction that is confined to one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from hashlib import blake2b
from typing import Any, NamedTuple, Protocol

import msgspec

from turnkeeper.domain.errors import DatabaseError
from turnkeeper.domain.messages import text_of
from turnkeeper.store.database import Row, Session


class Undone(Exception):
    """A savepoint was rolled back. The transaction can go on."""


class Identity(NamedTuple):
    key: bytes
    tenant: str
    name: str

    @classmethod
    def of(cls, tenant: str, name: str) -> "Identity":
        """Ids cannot hold NUL, so different pairs never give the same bytes."""
        return cls(blake2b(f"{tenant}\0{name}".encode(), digest_size=16).digest(), tenant, name)

    def group(self, scope: str, name: str) -> "Identity":
        """A project or an org owns its shared memories as a user owns theirs, under a key that no user can have."""
        return Identity(Identity.of(self.tenant, f"\0{scope}\0{name}").key, self.tenant, name)


class Cipher(Protocol):
    def seal(self, content: bytes, owner: bytes) -> bytes: ...

    def open(self, sealed: bytes, owner: bytes) -> bytes: ...


class Guard(Protocol):
    """What a transaction needs from the layers above: keys, screening and tracing."""

    def new_secret(self, session: Session, owner: bytes, hashing: bytes | None = None) -> bytes: ...

    def keys(self, owner: bytes, secret: bytes) -> tuple[bytes, Cipher | None]:
        """The key of an owner's hashes, and the cipher of their content."""

    def memorable(self, tx: "Tx", text: str, *, mask: bool = False) -> str: ...

    def loggable(self, data: Any) -> Any: ...

    def for_a_model(self, text: str) -> str: ...

    def notice_secrets(self, tx: "Tx", position: int, text: str, previous: Callable[[], str]) -> None: ...

    def trace(self) -> str | None: ...


class Owner(msgspec.Struct):
    secret: bytes
    position: int = 0
    said: int = 0
    indexed: int = 0
    unindexed: int = 0
    branched: int = 0
    revision: int = 0
    noted: int = 0
    marked: int = 0
    noticed: int = 0
    unread: int = 0
    imports: int = 0
    remembered: int = 0
    retired: int = 0
    reversed: int = 0
    erased: int = 0
    secrets: int = 0
    grants: int = 0


_SELECT = f"SELECT {', '.join(Owner.__struct_fields__)} FROM tk_owners WHERE owner = ?"
_INSERT = f"INSERT INTO tk_owners VALUES (?, ?, ?, ?{', 0' * len(Owner.__struct_defaults__)}) ON CONFLICT DO NOTHING"


class Tx:
    """A transaction on one user's rows. The owner is the first parameter of each query."""

    def __init__(self, session: Session, identity: Identity, now: int, guard: Guard, *, lock: bool) -> None:
        self.guard = guard
        self.secrets: frozenset[int] | None = None
        """Read when they are first needed."""
        self.session = session
        self.identity = identity
        self.now = now
        self.queued = False
        self.wrote_text = False
        """Whether it has logged a memory, or a message that feeds recall."""
        rows = self.read(_SELECT + " {lock}" if lock else _SELECT)
        self.is_new = not rows
        if not rows and lock:
            self.write(
                _INSERT,
                identity.tenant,
                identity.name,
                guard.new_secret(session, identity.key),
            )
            rows = self.read(_SELECT + " {lock}")
        self._loaded = rows[0] if rows else (b"",)
        self.owner = Owner(*self._loaded)
        self.committed = self.owner.position
        """Events past this position are its own, and may yet be rolled back."""
        self._unlock()

    def beside(self, identity: Identity) -> "Tx":
        """Reads another owner's rows in the same transaction."""
        return Tx(self.session, identity, self.now, self.guard, lock=False)

    def set_secret(self, secret: bytes) -> None:
        self.update("tk_owners", "TRUE", secret=secret)
        self.owner.secret = secret
        self._unlock()

    def text(self, body: bytes) -> str:
        """A stored message's text as memory, summaries and recall may have it."""
        return self.guard.memorable(self, text_of(self.decode(body)))

    def read(self, sql: str, *parameters: object) -> list[Row]:
        return self.session.read(sql, self.identity.key, *parameters)

    def write(self, sql: str, *parameters: object) -> None:
        self.session.write(sql, self.identity.key, *parameters)

    def update(self, table: str, where: str, *parameters: object, **values: object) -> None:
        columns = ", ".join(f"{column} = ?" for column in values)
        sql = f"UPDATE {table} SET {columns} WHERE owner = ? AND {where}"
        self.session.write(sql, *values.values(), self.identity.key, *parameters)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        self.session.insert(table, [(self.identity.key, *row) for row in rows])

    def next_position(self) -> int:
        self.owner.position += 1
        return self.owner.position

    def encode(self, content: object) -> bytes:
        return self.seal(msgspec.json.encode(content))

    def decode(self, stored: bytes, kind: Any = Any) -> Any:
        return msgspec.json.decode(self.unseal(stored), type=kind)

    def seal(self, content: bytes) -> bytes:
        """With `unseal`, the one way for content into and out of the database."""
        return self.cipher.seal(content, self.identity.key) if self.cipher else content

    def unseal(self, stored: bytes) -> bytes:
        return self.cipher.open(stored, self.identity.key) if self.cipher else stored

    def digest(self, text: str | bytes) -> int:
        """A 48-bit hash under this owner's secret: it reveals nothing, and matches no other user's."""
        hasher = self._hasher.copy()
        hasher.update(text.encode() if isinstance(text, str) else text)
        return int.from_bytes(hasher.digest())

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block fails for a reason of ours rather than the database's, only its own writes are undone."""
        before = copy(self.owner)
        self.session.write("SAVEPOINT attempt")
        try:
            yield
        except (self.session.failure, DatabaseError):
            raise
        except Exception as error:
            self.session.write("ROLLBACK TO SAVEPOINT attempt")
            self.owner = before
            raise Undone(type(error).__name__) from error

    def save(self) -> None:
        """Write back the owner's counters, if they moved."""
        if msgspec.structs.astuple(self.owner) != self._loaded:
            counters = msgspec.structs.asdict(self.owner)
            del counters["secret"]
            self.update("tk_owners", "TRUE", **counters)

    def _unlock(self) -> None:
        secret = self.owner.secret
        self.hashing, self.cipher = self.guard.keys(self.identity.key, secret) if secret else (b"", None)
        self._hasher = blake2b(key=self.hashing, digest_size=6)
