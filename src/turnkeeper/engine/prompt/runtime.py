"""The settings and caches of the read path."""

from dataclasses import dataclass, field

from turnkeeper.context.entries import Entry
from turnkeeper.context.request import Settings
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.search.runtime import SearchRuntime


@dataclass(frozen=True)
class PromptRuntime:
    db: Transactions
    search: SearchRuntime
    settings: Settings
    summary: bool
    entries: OwnerCache[Entry] = field(default_factory=lambda: OwnerCache(32_000_000))
    """Stored messages, decoded and with their tokens counted. Only `history` uses it."""
