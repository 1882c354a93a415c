"""Checks a keeper's arguments."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Literal

from turnkeeper.context.request import Settings
from turnkeeper.context.tokens import CountTokens, estimate_tokens
from turnkeeper.context.window import Policy
from turnkeeper.domain import inputs
from turnkeeper.domain.cache import once_for_long_texts
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.memory import MemoryType
from turnkeeper.privacy.screens import Screens
from turnkeeper.providers.choose import ModelChoice, is_a_provider, model_for
from turnkeeper.providers.model import Model

DEFAULT_CONFIDENCE = 0.85
# A reasoning model may think for minutes before its first word.
DEFAULT_MODEL_TIMEOUT = 180.0
DEFAULT_MAX_TURNS = 2000
_NOT_FUNCTIONS = "count_tokens and clock must be functions."


def choose_models(
    model: ModelChoice, memory_model: ModelChoice | Literal[False], second_opinion: ModelChoice
) -> tuple[Model | None, Model | None, Model | None, Callable[[str, str | None], object] | None]:
    """The chat model, the memory model, and the second opinion as either a model or a function."""
    if memory_model is None and is_a_provider(model):
        memory_model = model
    chat, extractor = model_for(model), model_for(None if memory_model is False else memory_model)
    if callable(second_opinion) and not isinstance(second_opinion, Model):
        return chat, extractor, None, second_opinion
    return chat, extractor, model_for(second_opinion), None


def check_prompt(
    budget: int, count: CountTokens | None, window: Policy, system: str | None, screens: Screens
) -> Settings:
    if window not in ("contiguous", "skip") and (type(window) is not int or window < 1):
        raise InvalidInput("The window must be 'contiguous', 'skip' or a number of turns.")
    if count is not None:
        if not callable(count):
            raise InvalidInput(_NOT_FUNCTIONS)
        inputs.check_count(count("text"), "result of count_tokens", 0)
    system = inputs.check_text(system or "", "system text")
    return Settings(
        inputs.check_count(budget, "budget"),
        # Caches are keyed by the function, and the wrapper also makes any callable hashable.
        once_for_long_texts(count) if count else estimate_tokens,
        window,
        system.strip() and system,
        screen=screens.model.text if screens.model else None,
    )


def check_clock(clock: Callable[[], datetime] | None) -> Callable[[], datetime]:
    if not (clock is None or callable(clock)):
        raise InvalidInput(_NOT_FUNCTIONS)
    return clock or partial(datetime.now, UTC)


def check_confidence(confidence: float | Mapping[str, float]) -> dict[MemoryType, float]:
    given = confidence if isinstance(confidence, Mapping) else dict.fromkeys(MemoryType, confidence)
    checked = {
        inputs.check_choice(kind, MemoryType, "type"): inputs.check_number(least, "confidence", 0, 1)
        for kind, least in given.items()
    }
    return dict.fromkeys(MemoryType, DEFAULT_CONFIDENCE) | checked


def check_timezone(timezone: str | tzinfo | None) -> tzinfo:
    if timezone is None or isinstance(timezone, tzinfo):
        return timezone or UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(inputs.check_id(timezone, "timezone"))
    except KeyError, ValueError, OSError:
        raise InvalidInput(f"The timezone {timezone!r} is unknown. Use a name such as 'Asia/Seoul'.") from None
