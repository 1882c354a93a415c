"""The client for Anthropic's Messages API."""

import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import NotConfigured
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.anthropic.messages import MARK, to_anthropic
from turnkeeper.protocols.anthropic.parameters import MESSAGES, PREFILL
from turnkeeper.protocols.anthropic.replies import Events
from turnkeeper.protocols.parts import text_part
from turnkeeper.protocols.protocol import shaped
from turnkeeper.providers import transport
from turnkeeper.providers.failures import translated
from turnkeeper.providers.lazy import made_once
from turnkeeper.providers.model import Completion, Listener
from turnkeeper.providers.sdk_model import ProviderModel

if TYPE_CHECKING:
    import anthropic

# The API requires a limit, and every current model allows this one.
_MAX_TOKENS = 4096


class AnthropicModel(ProviderModel):
    """`AnthropicModel("NAME")` is `"anthropic:NAME"`. Pass a `client` to set its URL, key or retries."""

    provider, protocol = "anthropic", MESSAGES
    _sdk = "anthropic"

    def __init__(self, name: str, *, client: anthropic.Anthropic | None = None) -> None:
        if find_spec("anthropic") is None:
            raise NotConfigured("Anthropic's SDK is not installed. Install Turnkeeper with its [anthropic] extra.")
        super().__init__(name, client=client)

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        body = {"max_tokens": _MAX_TOKENS} | self._body(messages, tools, options)
        return self._reply("/v1/messages", body, messages, listener, Events())

    def count_tokens(self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any]) -> int:
        import anthropic

        body = without(self._body(messages, tools, options), "max_tokens", "metadata")
        with translated(anthropic, self.name, self.client.base_url, messages), shaped("count"):
            return int(self._post("/v1/messages/count_tokens", body)["input_tokens"])

    def structured(self, schema: Json) -> Json:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def _body(self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any]) -> Json:
        """A `system` option that is a list of blocks stands for the system text that it spells, and keeps its marks."""
        body = without({**options.get("extra_body", {}), **options}, "extra_body")
        with shaped("request"):
            blocks = body.pop("system") if isinstance(body.get("system"), list) else []
            marks = sum(MARK in each for each in (body, *blocks))
            prompt = to_anthropic(messages, tools, other_marks=marks, prefill=body.pop(PREFILL, None))
            if blocks:
                rest = prompt.get("system", "").removeprefix("\n".join(block["text"] for block in blocks)).strip()
                prompt["system"] = blocks + [text_part(rest)] * bool(rest)
        return prompt | body

    @made_once
    def _own_client(self) -> anthropic.Anthropic:
        import anthropic

        if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise NotConfigured("Set ANTHROPIC_API_KEY to use an Anthropic model.")
        return anthropic.Anthropic(**transport.settings(anthropic, self.timeout))
