"""Routes for a user's memories."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response

from turnkeeper.domain.memory import ForgetRequest, Memory, MemoryCounts
from turnkeeper.domain.metadata import parse_metadata
from turnkeeper.domain.records import ImportReport, Message
from turnkeeper.server import schemas
from turnkeeper.server.callers import Limit, TheId, TheUser
from turnkeeper.server.encoding import as_json, following, page
from turnkeeper.server.schemas import Page

router = APIRouter(prefix="/v1/users/{user_id}", tags=["Memories"])


@router.get("/memories", response_model=Page[Memory])
async def memories(
    user: TheUser,
    status: Annotated[str, Query(description="A status, or `all`.")] = "active",
    as_of: str | None = None,
    search: Annotated[str | None, Query(description="Words, or parts of words, that the content must have.")] = None,
    category: str | None = None,
    metadata: Annotated[str | None, Query(description="A JSON object, whose pairs must all match.")] = None,
    order: Literal["oldest", "newest"] = "oldest",
    after: str | None = None,
    limit: Limit = 100,
) -> Response:
    """In the order that they were stored, or its reverse. The shared ones come last."""
    found = await user.amemories(
        None if status == "all" else status,
        as_of=as_of,
        search=search,
        category=category,
        metadata=parse_metadata(metadata),
        order=order,
        after=after,
        limit=limit + 1,
    )
    return page(found, limit)


@router.get("/memories/counts", response_model=MemoryCounts)
async def memory_counts(user: TheUser) -> Response:
    """How many memories there are of each status, and how many active ones of each category."""
    return as_json(await user.amemory_counts())


@router.get("/memories/{id}", response_model=Memory)
async def memory(user: TheUser, id: TheId) -> Response:
    """One memory, whatever its status. Its `conflict_ids` name the other side of a dispute or a conflict."""
    return as_json(await user.amemory(id))


@router.post("/memories", response_model=Memory)
async def remember(user: TheUser, body: schemas.Remembered) -> Response:
    """Store a fact that the user confirmed, or that the application vouches for."""
    return as_json(await user.aremember(**body.given()))


@router.post("/memories/import", response_model=ImportReport)
async def import_memories(
    user: TheUser,
    body: Annotated[dict[str, Any] | list[Any], Body(examples=[{"results": [{"memory": "Likes jazz"}]}])],
    from_user: Annotated[str | None, Query(description="This user's `user_id` in mem0, if it differs.")] = None,
) -> Response:
    """Import what mem0's `get_all` returned. Each memory is `uncertain` until it is confirmed."""
    return as_json(await user.aimport_memories(body, from_user=from_user))


@router.post("/proposals", response_model=Memory)
async def propose(user: TheUser, body: schemas.Proposed) -> Response:
    """Put a claim through the evidence check. Its `status` is the verdict."""
    return as_json(await user.apropose(**body.given()))


@router.get("/forget-requests", response_model=list[ForgetRequest])
async def forget_requests(user: TheUser) -> Response:
    """What the user has asked, in chats, to have forgotten. It is hidden from models until it is erased."""
    return as_json(await user.aforget_requests())


@router.delete("/forget-requests", response_model=schemas.Erasure)
async def erase_forgotten(user: TheUser) -> Response:
    """Erase all of that for good."""
    return as_json({"existed": bool(await user.aerase_forgotten())})


@router.get("/memories/{id}/versions", response_model=list[Memory])
async def versions(user: TheUser, id: TheId) -> Response:
    """Every version of the fact, in the order that they were said."""
    return as_json(await user.aversions(id))


@router.get("/memories/{id}/sources", response_model=list[Message])
async def sources(user: TheUser, id: TheId) -> Response:
    """The messages that it cites."""
    return as_json(await user.asources(id))


@router.get("/memories/{id}/would-forget", response_model=list[Memory])
async def would_forget(user: TheUser, id: TheId) -> Response:
    """The memories that forgetting it would delete now."""
    return as_json(await user.awould_forget(id))


@router.get("/memories/{id}/replies", response_model=Page[Message])
async def replies_using(user: TheUser, id: TheId, after: str | None = None, limit: Limit = 100) -> Response:
    """The replies whose prompts held it."""
    return page(following(await user.areplies_using(id), after), limit)


@router.patch("/memories/{id}", response_model=Memory)
async def edit(user: TheUser, id: TheId, body: schemas.Edited) -> Response:
    """Replace its text with the user's own."""
    return as_json(await user.aedit(id, body.content))


@router.post("/memories/{id}/confirm", response_model=Memory)
async def confirm(user: TheUser, id: TheId) -> Response:
    """The user says that it is right."""
    return as_json(await user.aconfirm(id))


@router.post("/memories/{id}/reject", response_model=Memory)
async def reject(user: TheUser, id: TheId) -> Response:
    """The user says that it is wrong."""
    return as_json(await user.areject(id))


@router.post("/memories/{id}/outcome", response_model=Memory)
async def report_outcome(user: TheUser, id: TheId, body: schemas.Outcome) -> Response:
    """Say whether following a procedure worked."""
    return as_json(await user.areport_outcome(id, success=body.success))


@router.post("/memories/{id}/share", response_model=Memory)
async def share(user: TheUser, id: TheId, body: schemas.Shared) -> Response:
    """Copy it to a project or the org, without its sources."""
    return as_json(await user.ashare(id, project=body.project))


@router.delete("/memories/{id}", status_code=204)
async def forget(user: TheUser, id: TheId) -> None:
    """Delete every version of the fact, and keep it out of recall."""
    await user.aforget(id)
