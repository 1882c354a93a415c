"""The part of a keeper's interface that issues and checks the server's API keys."""

import secrets
from hashlib import sha256

from turnkeeper.api.async_calls import delegate
from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.inputs import check_id, check_number, from_micros, optional_id, to_micros
from turnkeeper.domain.records import ApiKey
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.store import keys
from turnkeeper.store.database import Mode, Row
from turnkeeper.store.owners import Identity


class Keys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def issue(
        self, *, tenant: str = "default", user: str | None = None, org: str | None = None, days: float | None = None
    ) -> tuple[str, ApiKey]:
        """A key for a whole tenant, or for one user of it. The secret is given only here."""
        if org is not None and user is None:
            raise InvalidInput("Only a user's key has an org. A tenant's names one in each request.")
        names = check_id(tenant, "tenant"), optional_id(user, "user id"), optional_id(org, "org")
        secret, now = f"tk_{secrets.token_hex(24)}", to_micros(self._engine.db.now())
        expires = None if days is None else now + int(check_number(days, "days", 0, 36_500) * 86_400e6)
        row = f"key_{secrets.token_hex(6)}", *names, now, expires
        with self._engine.db.raw(Mode.DURABLE) as raw:
            keys.add(raw, _digest(secret), Identity.of(tenant, user).key if user else None, row, now)
        return secret, _record(row)

    def check(self, secret: str) -> ApiKey | None:
        with self._engine.db.raw(Mode.READ) as raw:
            return next(map(_record, keys.find(raw, _digest(secret), to_micros(self._engine.db.now()))), None)

    def all(self) -> list[ApiKey]:
        with self._engine.db.raw(Mode.READ) as raw:
            return list(map(_record, keys.listed(raw, to_micros(self._engine.db.now()))))

    def revoke(self, id: str) -> None:
        with self._engine.db.raw(Mode.DURABLE) as raw:
            if not keys.revoke(raw, check_id(id, "key id")):
                raise NotFound("There is no key with that id.")

    aissue = delegate(issue)
    acheck = delegate(check)
    aall = delegate(all)
    arevoke = delegate(revoke)


def _digest(secret: str) -> bytes:
    """A secret is random and long, so a slow hash would add nothing."""
    return sha256(secret.encode(errors="replace")).digest()


def _record(row: Row) -> ApiKey:
    identity, tenant, user, org, created, expires = row
    return ApiKey(identity, tenant, user, org, from_micros(created), expires and from_micros(expires))
