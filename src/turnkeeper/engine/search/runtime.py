"""The settings and caches of search."""

from dataclasses import dataclass, field
from typing import Any

from turnkeeper.domain.cache import OwnerCache
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.search.embeddings import Embeddings


@dataclass(frozen=True)
class SearchRuntime:
    db: Transactions
    recall: bool
    """Whether messages are indexed, and turns are reminded of them."""
    embeddings: Embeddings | None
    has_memory_model: bool
    indexes: OwnerCache[tuple[object, Any]] = field(default_factory=lambda: OwnerCache(256 * 2**20))
    """Recently active users' indexes and vectors, by their size in bytes. Only `index_cache` uses it."""
