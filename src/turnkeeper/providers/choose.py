"""Turns the `model` argument into a client."""

from collections.abc import Callable
from typing import Any

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.providers.anthropic import AnthropicModel
from turnkeeper.providers.callables import CallableModel
from turnkeeper.providers.model import Model
from turnkeeper.providers.openai import OpenAIModel

ModelChoice = str | Model | Callable[..., Any] | None
_PROVIDERS: dict[str, type[OpenAIModel | AnthropicModel]] = {"openai": OpenAIModel, "anthropic": AnthropicModel}


def is_a_provider(choice: ModelChoice) -> bool:
    """Whether it is a real model, which can also serve as the memory model, and not a callable or a fake."""
    return isinstance(choice, (str, *_PROVIDERS.values()))


def model_for(choice: ModelChoice) -> Model | None:
    if choice is None or isinstance(choice, Model):
        return choice
    if callable(choice):
        return CallableModel(choice)
    provider, _, name = str(choice).partition(":")
    if provider not in _PROVIDERS or not name.strip():
        raise InvalidInput("The model must be 'openai:NAME', 'anthropic:NAME' or a callable.")
    return _PROVIDERS[provider](name.strip())
