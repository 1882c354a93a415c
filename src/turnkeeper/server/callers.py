"""Identifies the caller: checks their API key and rate limit, and which user a request may reach."""

import hmac
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple
from urllib.parse import unquote_to_bytes

from cachetools import LRUCache
from fastapi import Depends, Header, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from turnkeeper import Conversation, Keeper, User
from turnkeeper.api.completions import Completions
from turnkeeper.api.items import Items
from turnkeeper.api.responses import Responses
from turnkeeper.domain.errors import Forbidden, InvalidInput, RateLimited, Unauthorized
from turnkeeper.domain.records import ApiKey

_OPERATOR = ApiKey("operator", "default", None, None, datetime.fromtimestamp(0, UTC), None)
ACCESS: dict[str, bool | Literal["read"]] = {"on": True, "read": "read", "off": False}


class Authenticator:
    """Checks a request's origin, API key and rate. Rates are requests a minute in each process, and 0 is no limit."""

    def __init__(
        self, keeper: Keeper, api_key: str | None, origins: Sequence[str], user_rate: int, tenant_rate: int
    ) -> None:
        self.keeper = keeper
        self._operator = api_key.encode() if api_key else None
        self._origins = origins
        self._rates = {True: user_rate, False: tenant_rate}
        self._full_at: LRUCache[str, float] = LRUCache(100_000)

    async def admit(self, request: Request, secret: str) -> ApiKey:
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
        same_origin = (
            site in ("same-origin", "none")
            if site
            else origin is None or origin.partition("://")[2] == request.headers.get("host")
        )
        if not same_origin and origin not in self._origins:
            raise Forbidden("Requests from other sites are refused. Allow an origin with --allow-origin.")
        operator = self._operator and hmac.compare_digest(secret.encode("latin-1"), self._operator)
        key = _OPERATOR if operator else await self.keeper.keys.acheck(secret) if secret else None
        if key is None:
            raise Unauthorized("Send a valid key as `Authorization: Bearer KEY` or `X-Api-Key: KEY`.")
        if rate := self._rates[key.user_id is not None]:
            # A token bucket that holds a minute's requests, stored as the time at which it will be full again.
            now = time.monotonic()
            if (full_at := max(self._full_at.get(key.id, now), now) + 60 / rate) > now + 60:
                raise RateLimited(f"This key may make {rate:,} requests a minute. Wait, and retry.")
            self._full_at[key.id] = full_at
        return key


class Caller(NamedTuple):
    keeper: Keeper
    key: ApiKey
    request: Request

    @property
    def completions(self) -> Completions:
        completions: Completions = self.request.app.state.completions
        return completions

    @property
    def responses(self) -> Responses:
        return Responses(self.keeper)

    @property
    def items(self) -> Items:
        return Items(self.keeper)

    def header(self, *names: str) -> str | None:
        given = next(filter(None, map(self.request.headers.get, names)), None)
        return None if given is None else identifier(given.encode("latin-1"))

    @property
    def tenant(self) -> str:
        named = self.header("x-tenant-id")
        if not self.is_the_operator and named not in (None, self.key.tenant):
            raise Forbidden("This key is for another tenant.")
        return named or self.key.tenant

    @property
    def is_the_operator(self) -> bool:
        return self.key is _OPERATOR

    def user(self, identity: str) -> User:
        key, tenant, org = self.key, self.tenant, self.header("x-org-id")
        if key.user_id is not None and (identity != key.user_id or org not in (None, key.org)):
            raise Forbidden("This key is for another user or org.")
        return self.keeper.user(
            identity,
            tenant=tenant,
            org=org or key.org,
            timezone=self.header("x-timezone"),
            trusted=key.user_id is None,
        )

    def require_tenant(self) -> None:
        if self.key.user_id is not None:
            raise Forbidden("This needs a tenant's key, not a user's.")


def identifier(given: bytes) -> str:
    try:
        text = given.decode()
    except UnicodeDecodeError:
        raise InvalidInput("An id in the path or a header is not UTF-8.") from None
    # If a client failed to fill in its template, all of its users would share one id.
    if "{{" in text and "}}" in text:
        raise InvalidInput("An id is a {{placeholder}} that was never filled in. Check its spelling in the client.")
    return text


def unescaped(segment: str) -> str:
    """Decode an id from the path. Paths are routed still percent-encoded, so that an id may hold a slash."""
    return identifier(unquote_to_bytes(segment.encode("latin-1")))


async def _caller(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Caller:
    """The key was checked before the body was read. `bearer` is here for the OpenAPI document."""
    return Caller(request.app.state.authenticator.keeper, request.state.key, request)


Calling = Annotated[Caller, Depends(_caller)]


async def _user(
    caller: Calling,
    user_id: str,
    x_org_id: Annotated[str | None, Header(description="The org that the user acts as a member of.")] = None,
    x_timezone: Annotated[str | None, Header(description="The user's, such as Asia/Seoul.")] = None,
) -> User:
    return caller.user(unescaped(user_id))


TheUser = Annotated[User, Depends(_user)]


async def _chat(
    user: TheUser,
    conversation_id: str,
    project: str | None = None,
    agent: str | None = None,
    memory: Annotated[Literal["on", "read", "off"], Query(description="Whether it reads and feeds memory.")] = "on",
) -> Conversation:
    return user.conversation(unescaped(conversation_id), project=project, agent=agent, memory=ACCESS[memory])


async def _id(id: Annotated[str, Path()]) -> str:
    return unescaped(id)


TheChat = Annotated[Conversation, Depends(_chat)]
TheId = Annotated[str, Depends(_id)]
Limit = Annotated[int, Query(ge=1, le=1000)]
