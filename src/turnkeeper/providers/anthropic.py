"""The client for Anthropic's Messages API."""

import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import NotConfigured
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.anthropic.messages import MARK, to_anthropic
from turnkeeper.protocols.anthropic.parameters import MESSAGES, PREFILL
from turnkeeper.protocols.anthropic.replies import Events
from turnkeeper.protocols.parts import text_part
from turnkeeper.protocols.protocol import only, shaped, without
from turnkeeper.providers import transport
from turnkeeper.providers.failures import translated
from turnkeeper.providers.lazy import made_once
from turnkeeper.providers.model import Completion, Listener, ProviderModel
from turnkeeper.providers.reading import read_completion

if TYPE_CHECKING:
    import anthropic

# The API requires a limit, and every current model allows this one.
_MAX_TOKENS = 4096
# Options that are for the SDK or that it requires. The rest go in the request's body as they are.
_ARGUMENTS = ("max_tokens", "timeout", "extra_headers", "extra_query")
# The events that Anthropic sends, with their fields. The SDK adds events and fields of its own.
_EVENTS = {
    "message_start": ("message",),
    "content_block_start": ("index", "content_block"),
    "content_block_delta": ("index", "delta"),
    "content_block_stop": ("index",),
    "message_delta": (),
    "message_stop": (),
}


class AnthropicModel(ProviderModel):
    """`AnthropicModel("NAME")` is `"anthropic:NAME"`. Pass a `client` to set its URL, key or retries."""

    provider, protocol = "anthropic", MESSAGES

    def __init__(self, name: str, *, client: anthropic.Anthropic | None = None) -> None:
        if find_spec("anthropic") is None:
            raise NotConfigured("Anthropic's SDK is not installed. Install Turnkeeper with its [anthropic] extra.")
        super().__init__(name, client=client)

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        import anthropic

        client = self.client
        # Unless it is given a timeout, the SDK refuses a large `max_tokens` outside a stream.
        request = {"max_tokens": _MAX_TOKENS, "timeout": client.timeout} | self._request(messages, tools, options)
        with translated(anthropic, self.name, client.base_url, messages):
            if listener is None:
                answer = client.messages.create(**request)
                return read_completion(answer if isinstance(answer, anthropic.types.Message) else None)
            reader, finished = Events(), False
            with client.messages.stream(**request) as stream, self._listening(listener, stream.response):
                for event in stream:
                    if (fields := _EVENTS.get(event.type)) is not None:
                        sent = {name: check_json(getattr(event, name), "event") for name in ("type", *fields)}
                        listener.emit(reader.read(sent))
                        finished = event.type == "message_stop"
                if not finished:
                    raise self._ended_early()
                return read_completion(stream.get_final_message())

    def count_tokens(self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any]) -> int:
        import anthropic

        request = without(self._request(messages, tools, options), "max_tokens")
        with translated(anthropic, self.name, self.client.base_url, messages):
            return int(self.client.messages.count_tokens(**request).input_tokens)

    def structured(self, schema: Json) -> Json:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def _request(self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any]) -> Json:
        """A `system` option that is a list of blocks stands for the system text that it spells, and keeps its marks."""
        body = without({**options.get("extra_body", {}), **options}, "extra_body", "stream", "model")
        with shaped("request"):
            blocks = body.pop("system") if isinstance(body.get("system"), list) else []
            marks = sum(MARK in each for each in (body, *blocks))
            prompt = to_anthropic(messages, tools, other_marks=marks, prefill=body.pop(PREFILL, False))
            if blocks:
                rest = prompt.get("system", "").removeprefix("\n".join(block["text"] for block in blocks)).strip()
                prompt["system"] = blocks + [text_part(rest)] * bool(rest)
        return {"model": self.id, **prompt, **only(body, *_ARGUMENTS), "extra_body": without(body, *_ARGUMENTS)}

    @made_once
    def _own_client(self) -> anthropic.Anthropic:
        import anthropic

        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise NotConfigured("Set ANTHROPIC_API_KEY to use an Anthropic model.")
        return anthropic.Anthropic(**transport.settings(anthropic, self.timeout))
