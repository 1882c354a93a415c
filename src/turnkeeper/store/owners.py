"""The user, project or org that owns each row: their identity, and their counters in `tk_owners`."""

from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec import field

ANONYMOUS = "anonymous:"
"""How the name of a user begins who was made for a request that named none. Such a user has no memory."""


class Identity(NamedTuple):
    key: bytes
    tenant: str
    name: str

    @classmethod
    def of(cls, tenant: str, name: str) -> Identity:
        """Ids cannot hold NUL, so different pairs never give the same bytes."""
        return cls(blake2b(f"{tenant}\0{name}".encode(), digest_size=16).digest(), tenant, name)

    def group(self, scope: str, name: str) -> Identity:
        """A project or an org owns its shared memories as a user owns theirs, under a key that no user can have."""
        return Identity(Identity.of(self.tenant, f"\0{scope}\0{name}").key, self.tenant, name)


class Owner(msgspec.Struct):
    """The owner's row. A `field(name=...)` gives the name of the column.

    Each `*_version` is a random number that is replaced whenever its data changes, so that caches can check it.
    """

    secret: bytes
    position: int = 0
    """The log position of the newest event."""
    last_said_at: int = field(default=0, name="said")
    index_cursor: int = field(default=0, name="indexed")
    """The search index's segments hold the messages up to this position."""
    unindexed_bytes: int = field(default=0, name="unindexed")
    branches_version: int = field(default=0, name="branched")
    index_version: int = field(default=0, name="revision")
    summary_version: int = field(default=0, name="noted")
    tombstones_version: int = field(default=0, name="marked")
    rules_cursor: int = field(default=0, name="noticed")
    """The rules have read the messages up to this position."""
    first_unread: int = field(default=0, name="unread")
    """The first position that the memory model has yet to read, or 0."""
    imports_upto: int = field(default=0, name="imports")
    """The memory model was asked to read imported messages too, up to this position."""
    last_memory_position: int = field(default=0, name="remembered")
    last_retired_at: int = field(default=0, name="retired")
    """When a memory was last deactivated or a message hidden, or 0 if there is nothing stale to filter."""
    has_reversals: int = field(default=0, name="reversed")
    erased_count: int = field(default=0, name="erased")
    has_secrets: int = field(default=0, name="secrets")
    has_grants: int = field(default=0, name="grants")
    writes: int = 0
    """Counts the owner's write transactions. Work that was done on a snapshot holds only while this is unchanged."""


COLUMNS = Owner.__struct_encode_fields__
SELECT = f"SELECT {', '.join(COLUMNS)} FROM tk_owners WHERE owner = ?"
INSERT = f"INSERT INTO tk_owners VALUES (?, ?, ?, ?{', 0' * (len(COLUMNS) - 1)}) ON CONFLICT DO NOTHING"
