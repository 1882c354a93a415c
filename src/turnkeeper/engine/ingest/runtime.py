"""The settings of the write path, and the features that it writes to."""

from dataclasses import dataclass

from turnkeeper.context.tokens import CountTokens
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.memory.runtime import MemoryRuntime
from turnkeeper.engine.search.runtime import SearchRuntime


@dataclass(frozen=True)
class IngestRuntime:
    db: Transactions
    search: SearchRuntime
    memory: MemoryRuntime
    rules: bool
    summary: bool
    count: CountTokens
