"""The client for Anthropic's Messages API."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import ModelUnavailable, NotConfigured
from turnkeeper.domain.messages import Json
from turnkeeper.providers import transport
from turnkeeper.providers.anthropic_format import to_anthropic
from turnkeeper.providers.failures import translated
from turnkeeper.providers.model import Completion, Connection, Listener, Model, read_completion

if TYPE_CHECKING:
    import anthropic

# The API requires a limit, and every current model allows this one.
_MAX_TOKENS = 4096
# Options that are for the SDK or that it requires. The rest go in the request's body as they are.
_ARGUMENTS = ("model", "max_tokens", "timeout", "extra_headers", "extra_query")
_RENAMED = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
# Many clients always send these, and the Messages API refuses them.
_NO_EFFECT = ("frequency_penalty", "presence_penalty", "seed", "logit_bias", "store", "parallel_tool_calls")


class AnthropicModel(Model):
    """`AnthropicModel("NAME")` is `"anthropic:NAME"`. Pass a `client` to set its URL, key or retries."""

    def __init__(self, name: str, *, client: anthropic.Anthropic | None = None) -> None:
        if find_spec("anthropic") is None:
            raise NotConfigured("Anthropic's SDK is not installed. Install Turnkeeper with its [anthropic] extra.")
        self.name = f"anthropic:{name}"
        self._model = name
        self._given = client

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        import anthropic

        body = {**options.get("extra_body", {}), **options}
        body.pop("extra_body", None)
        body.pop("stream", None)
        request: Json = {"model": self._model, "max_tokens": _MAX_TOKENS, **to_anthropic(messages, tools)}
        request |= {name: body.pop(name) for name in _ARGUMENTS if name in body}
        client = self._given or self._own_client
        with translated(anthropic, self.name, client.base_url, messages):
            if listener is None:
                answer = client.messages.create(**request, extra_body=body)
                return read_completion(answer if isinstance(answer, anthropic.types.Message) else None)
            with client.messages.stream(**request, extra_body=body) as stream:
                listener.attach(Connection(stream.response))
                finished = False
                try:
                    for event in stream:
                        listener.emit(event.text if isinstance(event, anthropic.TextEvent) else "")
                        finished = finished or event.type == "message_stop"
                finally:
                    listener.attach(None)
                if not finished:
                    raise ModelUnavailable(f"The model {self.name} ended its stream before its reply. Retry the turn.")
                return read_completion(stream.get_final_message())

    def options_for(self, parameters: Json) -> Json:
        options = {_RENAMED.get(name, name): value for name, value in parameters.items() if name not in _NO_EFFECT}
        if isinstance(stop := options.get("stop_sequences"), str):
            options["stop_sequences"] = [stop]
        match options.get("tool_choice"):
            case str(choice):
                options["tool_choice"] = {"type": "any" if choice == "required" else choice}
            case {"function": {"name": name}}:
                options["tool_choice"] = {"type": "tool", "name": name}
        return options

    def structured(self, schema: Json) -> Json:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    @cached_property
    def _own_client(self) -> anthropic.Anthropic:
        import anthropic

        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise NotConfigured("Set ANTHROPIC_API_KEY to use an Anthropic model.")
        return anthropic.Anthropic(**transport.settings(anthropic, self.timeout))
