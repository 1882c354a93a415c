"""What a team writes to have its backend checked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from turnkeeper.domain.errors import InvalidInput


@dataclass(frozen=True)
class Setup:
    """Both URLs are OpenAI-compatible, on loopback, and take any key and model name."""

    model_url: str
    """For the chat model. Verdicts come from the prompts that it receives."""
    memory_url: str
    """For every other model call: extraction, summaries and embeddings."""
    folder: Path
    """Empty, and removed afterwards."""
    budget: int = 1000
    """The most tokens in a prompt."""
    window: int = 12
    """As many of the kit's messages as surely fit that budget, for a backend that trims by count."""
    dimensions: int = 64
    """Of the embeddings."""


@dataclass(frozen=True)
class Claim:
    """What the mock memory model is to report, truly or not, about one message."""

    content: str
    quote: str
    """The whole message."""
    key: str
    """The same for a fact and its correction."""
    true: bool = True
    """Whether the message says so. A backend that asks a model to verify claims is to be told this honestly."""


class Backend(ABC):
    """An adapter. Each scenario makes a new one, which must start with nothing stored.

    Set a flag to false for what the backend does not claim to do. Its invariants are then "not offered".
    """

    remembers = True
    trims = True
    deduplicates = True

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def send(self, user: str, conversation: str, text: str, key: str) -> str:
        """Take one turn, and give the reply. A retry has the same `key`, and may come from another thread."""

    def extraction(self, claim: Claim | None, prompt: list[dict[str, str]]) -> str:
        """The memory model's answer to `prompt`, in the backend's own format, reporting `claim` or nothing."""
        raise InvalidInput("The backend called its memory model, so its adapter needs an extraction method.")

    def settle(self) -> None:  # noqa: B027
        """Wait for background work."""

    def close(self) -> None:  # noqa: B027
        """Release what the adapter opened."""
