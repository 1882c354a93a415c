"""The settings of long-term memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from turnkeeper.domain.memory import MemoryType
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.memory.extraction_prompt import Customisation
from turnkeeper.providers.model import Model


@dataclass(frozen=True)
class MemoryRuntime:
    db: Transactions
    confidence: Mapping[MemoryType, float]
    """For each type, the lowest confidence at which a supported claim is stated as fact."""
    model: Model | None
    verifier: Model | None
    second_opinion: Callable[[str, str | None], object] | None
    domain: Customisation
    delay: float
    """Seconds for which a user must pause before the memory model reads their new messages."""
