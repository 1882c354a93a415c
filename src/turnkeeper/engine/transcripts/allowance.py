"""On the gateway, the budget bounds what Turnkeeper adds to a request, and not what the client sent."""

from turnkeeper.context.entries import MESSAGE_TOKENS, json_tokens, message_tokens
from turnkeeper.engine.transcripts.sync import Sent
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime

# For the tokens that frame a prompt, and the escaping of the client's text.
_MARGIN = 64


def with_room(runtime: TurnRuntime, request: TurnRequest, sent: Sent, preface: str) -> TurnRequest:
    """A limit that was learnt for the model bounds only what is added. What was sent is trimmed if it is refused."""
    settings, own = request.compiler.settings, runtime.prompt.settings.budget
    count, preface = settings.count, runtime.db.redactor.for_model(preface)
    required = sum(MESSAGE_TOKENS + count(text) for text in (sent.system, preface) if text)
    required += sum(message_tokens(each, count) for each in (*sent.earlier, *sent.new))
    required += json_tokens(settings.tools, count) if settings.tools else 0
    budget = own + required
    compiler = request.compiler.changed(budget=budget, own_budget=own, preface=preface)
    limit = runtime.limits.of(request.limit_key)
    compiler = compiler._replace(requested_budget=budget).within(limit and max(limit, required + _MARGIN))
    return request._replace(compiler=compiler)
