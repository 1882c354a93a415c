"""Access to a project's or an org's memories, by the user's role. It is the only path to another owner's rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnkeeper.domain.errors import Forbidden
from turnkeeper.domain.memory import Scope
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.privacy import access
from turnkeeper.privacy.access import Group, Role
from turnkeeper.store import memories, sharing
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx


def roles(tx: Tx, org: str | None) -> dict[Group, Role]:
    return access.roles({Group(Scope(scope), name): Role(role) for scope, name, role in sharing.grants(tx)}, org)


def readable(tx: Tx, org: str | None, within: ConversationRow | None = None) -> dict[Group, Tx]:
    """A transaction for each group that the user may read. `within` a conversation, other projects are left out."""
    if not (org or tx.owner.has_grants):
        return {}
    groups = (g for g in roles(tx, org) if not within or g.scope is Scope.ORG or g.name == within.project)
    return {group: tx.beside(tx.identity.group(*group)) for group in groups}


def scopes_in(shared: Tx) -> list[int]:
    return [0, memories.scope_key(shared, Scope.PROJECT, shared.identity.name)]


@contextmanager
def writing(db: Transactions, user: Identity, org: str | None, group: Group | None) -> Iterator[Tx]:
    """A write transaction on the group's rows or, with no group, on the user's own.

    If the user has no role in a project, their memories for it are private, and go into their own rows.
    """
    role = None
    if group:
        with db.read(user) as tx:
            role = roles(tx, org).get(group)
    if group is None or (role is None and group.scope is Scope.PROJECT):
        with db.write(user) as tx:
            yield tx
    elif role is Role.WRITER:
        with db.write(user.group(*group)) as tx:
            yield tx
            sharing.record_author(tx, user)
    else:
        raise Forbidden(f"This user may not write to the {group.scope} {group.name!r}. Grant them the writer role.")
