"""Finds the model that a request names, and puts the request's parameters in that model's terms."""

from typing import NamedTuple

from turnkeeper.domain.errors import Forbidden
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.chat.messages import CHAT
from turnkeeper.protocols.protocol import Protocol, translate
from turnkeeper.providers.choose import short_name
from turnkeeper.server.callers import Caller

# A client may not set these. With them it could send the provider's key elsewhere, or reach what it stores for others.
_SERVER_ONLY = (
    *("model", "messages", "input", "system", "prefill", "stream", "n", "timeout"),
    *("extra_headers", "extra_query", "extra_body", "previous_response_id", "conversation", "background"),
)

# These reach other models, or what the provider stores under the server's key.
_NOT_FOR_USERS = "fallbacks", "models", "thread", "container", "prompt"


class Route(NamedTuple):
    name: str | None
    """As the request gave it."""
    label: str
    """The name for a reply to bear, unless the provider gives one."""
    tools: list[Json] | None
    options: Json
    native: bool
    """Whether the model speaks the client's protocol."""


def route(caller: Caller, name: str | None, parameters: Json, protocol: Protocol = CHAT) -> Route:
    models, name = caller.completions.models, name or None
    if caller.key.user_id is not None and not models.is_listed(name):
        raise Forbidden(f"A user's key reaches only these models: {', '.join(models.listed)}.")
    if caller.key.user_id is not None and (refused := next(filter(parameters.get, _NOT_FOR_USERS), None)):
        raise Forbidden(f"A user's key may not set '{refused}'.")
    model = models.named(name)
    target = (model and model.protocol) or CHAT
    allowed = {key: value for key, value in parameters.items() if key not in _SERVER_ONLY and value is not None}
    options = translate(check_json(allowed, "options"), protocol, target)
    tools = options.pop("tools", None)
    return Route(name, short_name(model) if model else "none", tools, options, protocol is target)
