"""Checks the arguments of `remember` and `propose`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import TypedDict

from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput, LimitExceeded
from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope
from turnkeeper.domain.metadata import Metadata, check_metadata
from turnkeeper.text import wording

_MOST_CHARACTERS = 4000
_MOST_SOURCES = 100
# The day before this one stands for "undated".
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_CLOCK_SKEW = timedelta(days=1)


class MemoryArguments(TypedDict, total=False):
    key: str | None
    """Names the fact. A later memory with the same key and scope replaces this one."""
    type: str
    scope: str
    scope_id: str | None
    """The conversation, agent or project that a narrower scope names."""
    importance: float
    standing: bool | None
    """Whether it applies to every turn. By default, allergies, names and standing instructions do."""
    expires_at: datetime | str | None
    category: str | None
    """The heading under which it is listed in the profile."""
    metadata: Metadata | None
    """A JSON object of your own, to filter by. By default, that of the version which this one replaces."""


def check_content(content: str) -> str:
    content = inputs.check_text(content, "memory").strip()
    if not content:
        raise InvalidInput("The memory is empty.")
    if len(content) > _MOST_CHARACTERS:
        raise LimitExceeded(f"A memory may have {_MOST_CHARACTERS:,} characters. Store each fact by itself.")
    return content


def check_said_at(given: date | str, now: datetime, zone: tzinfo, name: str) -> datetime:
    """When a fact was first said. A plain date is the start of that day in the user's zone."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = date.fromisoformat(given)
    if isinstance(given, date) and not isinstance(given, datetime):
        given = datetime.combine(given, time(), zone)
    moment = inputs.check_moment(given, name)
    if not _EARLIEST <= moment <= now + _CLOCK_SKEW:
        raise InvalidInput(f"The {name} must lie between 1970-01-02 and now. It is when the fact was said.")
    return min(moment, now)


def check_claim(
    content: str,
    method: Method,
    source_ids: Iterable[str],
    confidence: float,
    quote: str | None,
    org: str | None,
    *,
    key: str | None = None,
    type: str = MemoryType.FACT,
    scope: str = Scope.USER,
    scope_id: str | None = None,
    importance: float = 0.5,
    standing: bool | None = None,
    expires_at: datetime | str | None = None,
    category: str | None = None,
    metadata: Metadata | None = None,
) -> Claim:
    content, kind = check_content(content), inputs.check_choice(type, MemoryType, "type")
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidInput("source_ids must be a list of message ids.")
    sources = tuple(dict.fromkeys(inputs.check_id(source, "source id") for source in source_ids))
    if len(sources) > _MOST_SOURCES:
        raise LimitExceeded(f"A memory may cite {_MOST_SOURCES} messages.")
    chosen_scope = inputs.check_choice(scope, Scope, "scope")
    if chosen_scope is Scope.ORG and (org is None or scope_id not in (None, org) or sources):
        raise InvalidInput("An org's memory needs a member, as in keeper.user(id, org=...), and cites no messages.")
    if chosen_scope is Scope.USER and scope_id is not None:
        raise InvalidInput("A scope_id needs a scope: 'session', 'agent' or 'project'.")
    lasting = kind in (MemoryType.FACT, MemoryType.PREFERENCE)
    return Claim(
        content=content,
        method=method,
        type=kind,
        scope=chosen_scope,
        scope_id=org
        if chosen_scope is Scope.ORG
        else None
        if chosen_scope is Scope.USER
        else inputs.check_id(scope_id, "scope_id"),
        key=inputs.optional_id(key, "key"),
        source_ids=sources,
        quote=None if quote is None else inputs.check_text(quote, "quote").strip() or None,
        evidence="application" if method is Method.APPLICATION else "user",
        confidence=float(inputs.check_number(confidence, "confidence", 0, 1)),
        importance=float(inputs.check_number(importance, "importance", 0, 1)),
        standing=lasting and wording.is_standing(content) if standing is None else bool(standing),
        expires_at=None if expires_at is None else inputs.check_moment(expires_at, "expiry"),
        category=inputs.optional_id(category, "category") or "",
        metadata=check_metadata(metadata),
    )
