"""Lists every user, project and org that has rows."""

from collections.abc import Iterator

from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.store.admin import audit
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Identity

_PAGE = 500


def everyone(db: Transactions) -> Iterator[Identity]:
    after = b""
    while True:
        with db.raw(Mode.READ) as raw:
            owners = audit.owners(raw, after, _PAGE)
        if not owners:
            return
        yield from owners
        after = owners[-1].key
