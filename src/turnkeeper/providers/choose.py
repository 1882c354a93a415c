"""Turns the `model` and `models` arguments into clients, and finds the one that a request names."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cachetools import LRUCache

from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.inputs import check_id
from turnkeeper.providers.anthropic import AnthropicModel
from turnkeeper.providers.callables import CallableModel
from turnkeeper.providers.model import Model
from turnkeeper.providers.openai import OpenAIModel, ResponsesModel
from turnkeeper.providers.sdk_model import ProviderModel

ModelChoice = str | Model | Callable[..., Any] | None
ModelChoices = Mapping[str, ModelChoice] | Iterable[ModelChoice] | None
_PROVIDERS: dict[str, type[ProviderModel]] = {
    each.provider: each for each in (OpenAIModel, ResponsesModel, AnthropicModel)
}
OWN = "any", "default"
"""Names that stand for the keeper's own model."""


def is_a_provider(choice: ModelChoice) -> bool:
    """Whether it is a real model, which can also serve as the memory model, and not a callable or a fake."""
    return isinstance(choice, str | ProviderModel)


def model_for(choice: ModelChoice) -> Model | None:
    if choice is None or isinstance(choice, Model):
        return choice
    if callable(choice):
        return CallableModel(choice)
    provider, _, name = str(choice).partition(":")
    if provider not in _PROVIDERS or not name.strip():
        raise InvalidInput("The model must be 'openai:NAME', 'responses:NAME', 'anthropic:NAME' or a callable.")
    return _PROVIDERS[provider](name.strip())


def short_name(model: Model) -> str:
    return model.id if isinstance(model, ProviderModel) else model.name


class Models:
    """The keeper's own model and the other listed ones, by the names that requests use."""

    def __init__(self, own: Model | None, others: ModelChoices = None) -> None:
        if isinstance(others, str) or not isinstance(others, Iterable | None):
            raise InvalidInput("models must be a list of models, or a dict of them by name.")
        if others and own is None:
            raise InvalidInput("Set a model too: it answers the requests that name none.")
        self.own = own
        self.listed: dict[str, Model] = {short_name(own): own} if own else {}
        for alias, choice in others.items() if isinstance(others, Mapping) else ((None, each) for each in others or ()):
            if (model := model_for(choice)) is None:
                raise InvalidInput("A listed model cannot be None.")
            name = short_name(model) if alias is None else check_id(alias, "model's name")
            taken = alias is None and name in self.listed and self.listed[name].name != model.name
            self.listed.setdefault(model.name if taken else name, model)
            if alias is not None and (self.listed[name] is not model or name in OWN):
                raise InvalidInput(f"The name {name!r} already stands for the keeper's own model.")
        self._unlisted: LRUCache[str, Model] = LRUCache(256)
        self._lock = threading.Lock()

    def is_listed(self, name: str | None) -> bool:
        return self.own is None or self._listed(name) is not None

    def named(self, name: str | None) -> Model | None:
        """A name that is not listed goes to the own model's provider or, after a prefix, to a listed model's."""
        if (found := self._listed(name)) or self.own is None or name is None:
            return found
        provider, _, rest = check_id(name, "model's name").partition(":")
        base: Model | None = self.own
        if rest and provider in _PROVIDERS:
            base = next((each for each in self.listed.values() if each.name.startswith(f"{provider}:")), None)
            if base is None:
                raise NotFound(f"No model of the provider '{provider}' is configured. List one in `models`.")
        if not isinstance(base, ProviderModel):
            return base
        with self._lock:
            if (model := self._unlisted.get(name)) is None:
                model = self._unlisted[name] = base.sibling(rest if rest and provider in _PROVIDERS else name)
        return model

    def _listed(self, name: str | None) -> Model | None:
        if name is None or name in OWN:
            return self.own
        spelt = (each for each in self.listed.values() if name in (each.name, short_name(each)))
        return self.listed.get(name) or next(spelt, None)
