"""The Agents SDK's `OpenAIConversationsSession` copies a chat to a conversation that its requests do not name.

It adds the input there, asks for a response with the whole transcript, and then adds the reply. So that the chat is
stored once, the turn runs in that conversation, and the copy of its reply is left out.
"""

from itertools import dropwhile

from turnkeeper import Conversation, NotFound, User
from turnkeeper.domain.messages import Json, calls_of, text_of
from turnkeeper.protocols.protocol import shaped
from turnkeeper.protocols.responses.ids import locate
from turnkeeper.protocols.responses.items import as_messages
from turnkeeper.protocols.responses.replies import output_of
from turnkeeper.server.callers import Caller

# How many of the user's latest conversations are looked at, and how many of the latest messages of each.
_CONVERSATIONS, _MESSAGES = 16, 8


async def waiting_for(caller: Caller, user: User, messages: list[Json]) -> str | None:
    """The id of the opened conversation that ends with this transcript, unless there are several."""
    if not caller.request.headers.get("user-agent", "").startswith("Agents/"):
        return None
    if not messages or messages[-1]["role"] not in ("user", "tool"):
        return None
    sent = list(map(_said, messages[-_MESSAGES:]))
    opened = [each.id for each in await user.alist_conversations(limit=_CONVERSATIONS) if locate(each.id)]
    found = [
        id for id in opened if [_said(each.raw) for each in await user.conversation(id).alatest(len(sent))] == sent
    ]
    return found[0] if len(found) == 1 else None


async def without_the_copy(chat: Conversation, items: list[Json]) -> list[Json]:
    """The items, less those at the start that repeat the reply which the model has just given in this conversation."""
    newest = await chat.alatest(1)
    if not newest or newest[0].role != "assistant":
        return items
    given = list(map(_identity, output_of(newest[0].raw)))
    rest = list(dropwhile(lambda item: _identity(item) in given, items))
    if len(rest) < len(items):
        try:
            await chat.aplan(newest[0].id)
        except NotFound:  # No turn wrote it.
            return items
    return rest


def _said(message: Json) -> object:
    with shaped("items"):
        calls = [call["id"] for call in calls_of(message)]
        return message["role"], text_of(message), message.get("tool_call_id"), calls


def _identity(item: Json) -> object:
    """The SDK takes the ids off most items."""
    (message,) = as_messages([item])
    return item.get("type", "message"), item.get("summary"), _said(message)
