"""Routes for a whole user: search, explanations, roles, export and erasure."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from turnkeeper.domain.inputs import json_object
from turnkeeper.domain.lists import ConversationInfo, UserInfo
from turnkeeper.domain.memory import Memory
from turnkeeper.domain.messages import Json
from turnkeeper.domain.plan import PromptPlan, SentPrompt
from turnkeeper.domain.records import ApiKey, Explanation, Hit, Message
from turnkeeper.server import schemas
from turnkeeper.server.callers import Calling, Limit, TheId, TheUser
from turnkeeper.server.encoding import as_json
from turnkeeper.server.schemas import Page

router = APIRouter(prefix="/v1", tags=["Users"])
_USER = "/users/{user_id}"
_JSON_LINES = "application/jsonl"


@router.get("/key", response_model=ApiKey)
async def whose_key(caller: Calling) -> Response:
    """What the key that was sent is for."""
    return as_json(caller.key)


@router.get("/users", response_model=Page[UserInfo])
async def users(caller: Calling, search: str = "", after: str | None = None, limit: Limit = 100) -> Response:
    """The tenant's users in order of id, or for a user's key that user alone. `search` is any part of an id."""
    if (own := caller.key.user_id) is None:
        return as_json(await caller.keeper.ausers(tenant=caller.tenant, search=search, after=after, limit=limit))
    found = await caller.user(own).ainfo() if after is None and search.strip().lower() in own.lower() else None
    return as_json({"data": [found] if found else [], "next": None})


@router.get(f"{_USER}/conversations", response_model=Page[ConversationInfo])
async def conversations(
    user: TheUser,
    search: Annotated[str, Query(description="Words to find in titles, ids and messages.")] = "",
    archived: Literal["false", "true", "all"] = "false",
    metadata: Annotated[str | None, Query(description="A JSON object. Every pair must match.")] = None,
    after: str | None = None,
    limit: Limit = 100,
) -> Response:
    """The most recently active first. Later pages keep the order as it stood at the first."""
    filters: Json = {"archived": None if archived == "all" else archived == "true", "metadata": json_object(metadata)}
    return as_json(await user.alist_conversations(search=search, after=after, limit=limit, **filters))


@router.get(_USER + "/messages/{id}", response_model=schemas.PlacedMessage)
async def message(user: TheUser, id: TheId) -> Response:
    """One message from any branch, with the conversation that it was written in."""
    found = msgspec.to_builtins(await user.amessage(id))
    return as_json(found | {"conversation_id": (await user.aconversation_of(id)).id})


@router.get(_USER + "/messages/{id}/prompt", response_model=SentPrompt)
async def prompt(caller: Calling, user: TheUser, id: TheId) -> Response:
    """The messages that the model was sent for this reply."""
    caller.require_tenant()
    return as_json(await user.aprompt(id))


@router.post(f"{_USER}/recall", response_model=list[Hit])
async def recall(user: TheUser, body: schemas.Query) -> Response:
    """Search memories and past messages."""
    return as_json(await user.arecall(**body.given()))


@router.get(_USER + "/messages/{id}/plan", response_model=PromptPlan)
async def plan(user: TheUser, id: TheId) -> Response:
    """The plan of the turn that wrote this message."""
    return as_json(await user.aplan(id))


@router.get(_USER + "/messages/{id}/explanation", response_model=Explanation)
async def explain(user: TheUser, id: TheId) -> Response:
    """The memories and past messages behind a reply."""
    return as_json(await user.aexplain(id))


@router.post(f"{_USER}/look-up", response_model=dict[str, Memory | Message])
async def look_up(user: TheUser, body: schemas.Ids) -> Response:
    """The memories and messages that a plan's ids name."""
    return as_json(await user.alook_up(body.ids))


@router.put(f"{_USER}/roles", status_code=204)
async def grant(caller: Calling, user: TheUser, body: schemas.Granted) -> None:
    """Grant a role in a project or an org. Null takes it back."""
    caller.require_tenant()
    await user.agrant(**body.given())


@router.get(f"{_USER}/export", response_class=Response, responses={200: {"content": {_JSON_LINES: {}}}})
async def export(caller: Calling, user: TheUser) -> Response:
    """All that is stored of the user, as JSON Lines."""
    # Write to a file first, so that a slow reader holds no transaction open. The file is deleted at once, and read
    # through the open handle.
    with tempfile.TemporaryDirectory() as folder:
        await caller.keeper.aexport(path := Path(folder, "export.jsonl"), [user])
        file = path.open("rb")

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(2**18), b"")

    return StreamingResponse(chunks(), media_type=_JSON_LINES)


@router.delete(_USER + "/messages/{id}", response_model=schemas.Erasure)
async def erase_message(user: TheUser, id: TheId) -> Response:
    """Erase one message, and all that derives from it."""
    return as_json({"existed": await user.aerase_message(id)})


@router.delete(_USER, response_model=schemas.Erasure)
async def erase_user(user: TheUser) -> Response:
    """Erase the user, their keys included."""
    return as_json({"existed": await user.aerase()})
