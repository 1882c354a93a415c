"""The settings of turns, and the features that a turn reads from and writes to."""

import threading
import time
from dataclasses import dataclass, field

from cachetools import TTLCache

from turnkeeper.context.fitting import Repair
from turnkeeper.engine.core.capacity import Capacity
from turnkeeper.engine.core.executor import Executor
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.turns.stream_watch import StreamWatch
from turnkeeper.providers.choose import Models

_LIMIT_LASTS = 3600.0


class ModelLimits:
    """Prompt sizes that models were found to accept. Each expires, in case the server's limit has since been raised."""

    def __init__(self) -> None:
        self._limits: dict[object, tuple[int, float]] = {}

    def of(self, model: object) -> int | None:
        tokens, until = self._limits.get(model, (0, 0.0))
        return tokens if time.monotonic() < until else None

    def learn(self, model: object, tokens: int) -> None:
        now = time.monotonic()
        current = {other: limit for other, limit in self._limits.items() if limit[1] > now}
        self._limits = current | {model: (min(tokens, self.of(model) or tokens), now + _LIMIT_LASTS)}


class Refusals:
    """By conversation and model, the repair that made a refused history acceptable.

    Each expires, in case the cause has passed. Finding one again costs a few refused calls.
    """

    def __init__(self) -> None:
        self._repairs: TTLCache[object, Repair] = TTLCache(10_000, _LIMIT_LASTS)
        self._lock = threading.Lock()

    def of(self, key: object) -> Repair:
        with self._lock:
            return self._repairs.get(key, Repair())

    def learn(self, key: object, repair: Repair) -> None:
        with self._lock:
            self._repairs[key] = repair


@dataclass(frozen=True)
class TurnRuntime:
    db: Transactions
    executor: Executor
    prompt: PromptRuntime
    ingest: IngestRuntime
    models: Models
    lease: float
    wait: float
    capacity: Capacity
    streams: StreamWatch
    limits: ModelLimits = field(default_factory=ModelLimits)
    refusals: Refusals = field(default_factory=Refusals)
    unread: set[str] = field(default_factory=set)
    """The ids of running turns whose gateway clients have hung up."""
