"""Routes for a conversation's history, branches, state and summary."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from turnkeeper import SEARCH_MEMORY_TOOL
from turnkeeper.domain.lists import ConversationInfo
from turnkeeper.domain.messages import Json
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Event, Hit, Message
from turnkeeper.domain.session import Handoff, Overview, State, Summary
from turnkeeper.server import schemas
from turnkeeper.server.callers import Calling, Limit, TheChat, TheUser
from turnkeeper.server.encoding import as_json, page
from turnkeeper.server.schemas import Page

router = APIRouter(prefix="/v1/users/{user_id}/conversations/{conversation_id}", tags=["Conversations"])


@router.get("/messages", response_model=Page[Message])
async def messages(
    chat: TheChat,
    after: str | None = None,
    limit: Limit = 100,
    latest: Annotated[bool, Query(description="Give the last ones instead of the first.")] = False,
    before: Annotated[str | None, Query(description="Give those just before this one. So does its `next`.")] = None,
) -> Response:
    """The live branch, oldest first."""
    if before is None:
        return page(await (chat.alatest(limit) if latest else chat.amessages(after=after, limit=limit + 1)), limit)
    found = await chat.alatest(limit + 1, before=before)
    return as_json({"data": found[-limit:], "next": found[1].id if len(found) > limit else None})


@router.get("", response_model=ConversationInfo)
async def info(chat: TheChat) -> Response:
    """Its title, preview, times, metadata and the state of its latest turn."""
    return as_json(await chat.ainfo())


@router.patch("", response_model=ConversationInfo)
async def update(chat: TheChat, body: schemas.Labelled) -> Response:
    """Set its title or metadata, or archive it."""
    return as_json(await chat.aupdate(**body.given()))


@router.post("/messages", response_model=list[Message])
async def append(chat: TheChat, body: schemas.Appended) -> Response:
    """Add history with no model call. A message whose id is known adds nothing."""
    return as_json(await chat.aappend(body.messages))


@router.get("/events", response_model=Page[Event])
async def events(chat: TheChat, after: str | None = None, limit: Limit = 100) -> Response:
    """The raw log, abandoned branches included."""
    return page(await chat.aevents(after=after, limit=limit + 1), limit)


@router.post("/events", response_model=Event)
async def record(caller: Calling, chat: TheChat, body: schemas.Recorded) -> Response:
    """Log an approval, an error or any event of the application's."""
    caller.require_tenant()
    return as_json(await chat.arecord(body.kind, body.data))


@router.post("/rewind", status_code=204)
async def rewind(chat: TheChat, body: schemas.Rewound) -> None:
    """Make this message the last on the live branch. Null empties it."""
    await chat.arewind(body.message_id)


@router.post("/fork", response_model=schemas.Named)
async def fork(chat: TheChat, body: schemas.Forked) -> Response:
    """Start a new conversation with this one's messages, up to `at`."""
    return as_json({"id": (await chat.afork(body.id, at=body.at)).id})


@router.get("/state", response_model=State)
async def state(chat: TheChat) -> Response:
    """Its goal, step, tasks and values."""
    return as_json(await chat.astate())


@router.patch("/state", response_model=State)
async def update_state(caller: Calling, chat: TheChat, fields: Annotated[Json, Body()]) -> Response:
    """Set fields of the state, or values by any other name. Null removes one."""
    caller.require_tenant()
    return as_json(await chat.aupdate_state(**fields))


@router.get("/summary", response_model=Summary)
async def summary(chat: TheChat) -> Response:
    """What still holds of its goals, constraints, decisions and tool results."""
    return as_json(await chat.asummary())


@router.get("/overview", response_model=Overview | None)
async def overview(chat: TheChat) -> Response:
    """The title and one-line summary that the memory model gave it, or null."""
    return as_json(await chat.aoverview())


@router.get("/plan", response_model=PromptPlan)
async def latest_plan(chat: TheChat) -> Response:
    """The plan behind its latest reply."""
    return as_json(await chat.aplan())


@router.post("/recall", response_model=list[Hit])
async def recall_within(chat: TheChat, body: schemas.Query) -> Response:
    """Search only what this conversation's prompts may hold."""
    return as_json(await chat.arecall(**body.given()))


@router.post("/search-memory", response_model=dict[str, str])
async def search_memory(chat: TheChat, body: schemas.ToolCall) -> Response:
    """The tool message that answers a model's call of the `search_memory` tool."""
    return as_json(await chat.asearch_memory(body.call))


@router.get("/search-memory")
async def search_memory_tool(chat: TheChat) -> Response:
    """That tool's definition, to pass in `tools`."""
    return as_json(SEARCH_MEMORY_TOOL)


@router.get("/handoffs", response_model=list[Handoff])
async def handoffs(chat: TheChat) -> Response:
    """What it has been handed, oldest first."""
    return as_json(await chat.ahandoffs())


@router.post("/handoffs", response_model=Handoff)
async def hand_over(user: TheUser, chat: TheChat, body: schemas.HandedOver) -> Response:
    """Give another conversation these items, and nothing else of this one."""
    target = user.conversation(body.to, agent=body.agent, project=body.project)
    return as_json(await chat.ahandoff(target, **body.given("to", "agent", "project")))


@router.delete("", response_model=schemas.Erasure)
async def erase_conversation(chat: TheChat) -> Response:
    """Erase it, and all that derives from it."""
    return as_json({"existed": await chat.adelete()})
