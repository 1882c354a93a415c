"""A keeper's settings, once they have been checked. `lifecycle` hands each to the feature that uses it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from turnkeeper.context.request import Settings
from turnkeeper.domain.memory import MemoryType
from turnkeeper.memory.extraction_prompt import Customisation
from turnkeeper.privacy.screens import Screens
from turnkeeper.providers.choose import Models
from turnkeeper.providers.embedders import Embedder
from turnkeeper.providers.model import Client, Model


class Config(NamedTuple):
    prompt: Settings
    models: Models
    lease: float
    wait: float
    max_turns: int
    recall: bool
    embedder: Embedder | None
    rules: bool
    summary: bool
    confidence: Mapping[MemoryType, float]
    memory_model: Model | None
    verifier: Model | None
    second_opinion: Callable[[str, str | None], object] | None
    domain: Customisation
    memory_delay: float
    screens: Screens
    retention: Mapping[str, timedelta]
    backoff: Sequence[float]
    """A job that fails waits each of these in turn, and is then parked."""
    clock: Callable[[], datetime]
    clients: tuple[Client, ...]
    """The models whose connections the engine must close, and must drop in a forked child."""
