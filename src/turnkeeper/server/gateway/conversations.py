"""OpenAI's Conversations routes. Each is a view of one of a user's conversations."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Response

from turnkeeper import Conversation
from turnkeeper.api.items import Opened
from turnkeeper.domain.messages import Json
from turnkeeper.server.callers import Calling, Limit, TheId, unescaped
from turnkeeper.server.encoding import as_json
from turnkeeper.server.gateway import agents_sdk, bodies
from turnkeeper.server.gateway.exchange import Exchanging
from turnkeeper.server.gateway.owners import conversation_of

router = APIRouter(prefix="/v1/conversations", tags=["OpenAI"])


async def _chat(exchange: Exchanging, id: TheId) -> Conversation:
    return await conversation_of(exchange, id, exchange.named_user())


TheChat = Annotated[Conversation, Depends(_chat)]


def listing(fetched: list[Json], limit: int) -> Response:
    """Pass more than `limit` items if there is a next page."""
    items = fetched[:limit]
    ends = {"first_id": items[0]["id"] if items else None, "last_id": items[-1]["id"] if items else None}
    return as_json({"object": "list", "data": items, **ends, "has_more": len(fetched) > limit})


@router.post("")
async def create(exchange: Exchanging, body: bodies.Opening | None = None) -> Response:
    """One that is opened with no user becomes that of the first user who is named with it."""
    items, body = exchange.caller.items, body or bodies.Opening()
    user = exchange.named_user() or exchange.anonymous_user()
    chat = exchange.conversation(user, items.new_conversation_id(user))
    return _shown(chat, await items.aopen(chat, body.metadata or {}, body.items or []))


@router.get("/{id}")
async def retrieve(caller: Calling, chat: TheChat) -> Response:
    """When it was opened, and its metadata."""
    return _shown(chat, await caller.items.aopened(chat))


@router.delete("/{id}")
async def delete(chat: TheChat) -> Response:
    """Erase it, with all that derives from it."""
    return as_json({"id": chat.id, "object": "conversation.deleted", "deleted": await chat.adelete()})


@router.get("/{id}/items")
async def items(
    caller: Calling, chat: TheChat, after: str | None = None, limit: Limit = 20, order: Literal["asc", "desc"] = "desc"
) -> Response:
    """The live branch."""
    return listing(await caller.items.aitems(chat, after, limit + 1, newest_first=order == "desc"), limit)


@router.post("/{id}/items")
async def add_items(exchange: Exchanging, chat: TheChat, body: bodies.Added) -> Response:
    """Add history with no model call. A copy of the reply that the model has just given here adds nothing."""
    caller, new = exchange.caller, await agents_sdk.without_the_copy(chat, body.items)
    copies = len(body.items) - len(new)
    known = await caller.items.aitems(chat, None, copies, newest_first=True) if copies else []
    added = known[::-1] + await caller.items.aadd_items(chat, new, exchange.key)
    return listing(added, len(added))


@router.get("/{id}/items/{item_id}")
async def item(caller: Calling, chat: TheChat, item_id: str) -> Response:
    """One item of the live branch."""
    return as_json(await caller.items.aitem(chat, unescaped(item_id)))


@router.delete("/{id}/items/{item_id}")
async def delete_item(caller: Calling, chat: TheChat, item_id: str) -> Response:
    """Erase it. Unless its reply is the newest message, that reply's other items go too."""
    opened = await caller.items.aopened(chat)
    await caller.items.adelete_item(chat, unescaped(item_id))
    return _shown(chat, opened)


def _shown(chat: Conversation, opened: Opened) -> Response:
    created = int(opened.at.timestamp())
    return as_json({"id": chat.id, "object": "conversation", "created_at": created, "metadata": opened.metadata})
