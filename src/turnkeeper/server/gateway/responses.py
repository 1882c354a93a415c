"""OpenAI's Responses routes."""

import time
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response

from turnkeeper import InvalidInput, NotFound, User
from turnkeeper.api.completions import TurnAddress
from turnkeeper.api.responses import RULES
from turnkeeper.domain.fields import only, without
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json, text_of
from turnkeeper.protocols.protocol import refuse, shaped
from turnkeeper.protocols.responses.ids import Locator, locate
from turnkeeper.protocols.responses.items import as_messages, is_a_reference, is_only_for_responses
from turnkeeper.protocols.responses.parameters import RESPONSES
from turnkeeper.protocols.responses.replies import ECHOED, ResponsesWriter
from turnkeeper.server.callers import Limit, TheId
from turnkeeper.server.encoding import as_json
from turnkeeper.server.gateway import agents_sdk, bodies
from turnkeeper.server.gateway.conversations import listing
from turnkeeper.server.gateway.exchange import STREAMS, Exchange, Exchanging, Place
from turnkeeper.server.gateway.owners import conversation_of, owner_of
from turnkeeper.server.routing import route

router = APIRouter(prefix="/v1/responses", tags=["OpenAI"])


@router.post("", responses=STREAMS)
async def create(exchange: Exchanging, body: bodies.Response) -> Response:
    """It continues `previous_response_id` or `conversation`. With neither, `input` is read as a transcript."""
    if body.background:
        raise InvalidInput("Background responses are not served. Stream instead: the reply is kept if you leave.")
    if body.previous_response_id and body.conversation:
        raise InvalidInput("Give either previous_response_id or conversation, not both.")
    routed = route(exchange.caller, body.model, body.parameters("instructions", "store", "user"), RESPONSES)
    user, store, after = exchange.named_user(body.user, body.safety_identifier), body.store is not False, None
    conversation = body.conversation.id if isinstance(body.conversation, bodies.Named) else body.conversation
    given = check_json(
        [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input or [], "input"
    )
    if not routed.native and (item := next(filter(is_only_for_responses, given), None)):
        refuse(f"An item of type '{item['type']}'", "speaks Responses")
    rules = ""
    if body.previous_response_id:
        user = await owner_of(exchange, body.previous_response_id, user)
        previous = await exchange.caller.responses.aresponse(user, body.previous_response_id)
        place = Place(exchange.conversation(user, previous.conversation_id))
        rules = previous.reply.details.get(RULES, "")
        after = None if previous.reply.notice else previous.reply.id
    elif conversation:
        place = Place(await conversation_of(exchange, conversation, user))
    else:
        user = user or await _author(exchange, given)
        place = exchange.place(user, kept=store)
    messages = as_messages(await _resolved(exchange, given, user, native=routed.native))
    if user and place.find and (waiting := await agents_sdk.waiting_for(exchange.caller, user, messages)):
        place = Place(exchange.conversation(user, waiting))
    if conversation and place.conversation:
        rules = await exchange.caller.responses.arules_of(place.conversation)
    messages = [{"role": "system", "content": text} for text in (body.instructions, rules) if text] + messages
    with shaped("input"):
        rules = "\n\n".join(
            dict.fromkeys(
                text_of(each) for each in messages[bool(body.instructions) :] if each["role"] in INSTRUCTION_ROLES
            )
        )

    transcript = exchange.transcript(messages, place, routed)
    store &= transcript.conversation is not None
    echoed = check_json(only(body.parameters("conversation"), *ECHOED), "request")
    echoed |= {"store": store, "created_at": int(time.time())} | (
        {"conversation": {"id": conversation}} if conversation else {}
    )
    # Like every turn's system text and tools, these are not stored.
    note = {"request": without(echoed, "instructions", "tools", "text")} | ({RULES: rules} if rules and store else {})
    transcript = transcript._replace(
        only_new=bool(body.previous_response_id or conversation), after=after, aside=not store, note=note
    )

    def writer(address: TurnAddress) -> ResponsesWriter:
        locator = Locator(address.turn_id, address.owner if store else None)
        return ResponsesWriter(locator, routed.label, echoed, native=routed.native)

    return await exchange.answer(transcript, RESPONSES, writer, stream=bool(body.stream))


@router.post("/compact", include_in_schema=False)
async def compact(exchange: Exchanging) -> Response:
    """Without this route the path reads as a response's id, and the answer is 405."""
    raise NotFound("Compaction is not served. Continue a response or a conversation, whose history is kept in bounds.")


@router.get("/{id}")
async def retrieve(exchange: Exchanging, id: TheId) -> Response:
    """A stored response, without its instructions and tools."""
    user = await owner_of(exchange, id, exchange.named_user())
    reply = (await exchange.caller.responses.aresponse(user, id)).reply
    locator = Locator(reply.turn_id, exchange.caller.responses.key_of(user))
    request = reply.details["request"]
    return as_json(ResponsesWriter(locator, "none", {"completed_at": request["created_at"]} | request).whole(reply))


@router.delete("/{id}")
async def delete(exchange: Exchanging, id: TheId) -> Response:
    """Erase a response and its input, with all that derives from them."""
    await exchange.caller.responses.adelete_response(await owner_of(exchange, id, exchange.named_user()), id)
    return as_json({"id": id, "object": "response.deleted", "deleted": True})


@router.get("/{id}/input_items")
async def input_items(
    exchange: Exchanging, id: TheId, after: str | None = None, limit: Limit = 20, order: Literal["asc", "desc"] = "desc"
) -> Response:
    """The input that was new in this response."""
    items = await exchange.caller.responses.ainput_items(await owner_of(exchange, id, exchange.named_user()), id)
    items = items[:: 1 if order == "asc" else -1]
    ids = [item["id"] for item in items]
    if after is not None and after not in ids:
        raise NotFound("There is no item with the id in `after`.")
    return listing(items[0 if after is None else ids.index(after) + 1 :], limit)


async def _author(exchange: Exchange, items: list[Json]) -> User | None:
    """For a request that names no user: the owner of the stored replies that it sends back, if they still exist."""
    for identity in [item["id"] for item in items if locate(item.get("id"))][-1:]:
        with suppress(NotFound):
            return await owner_of(exchange, identity, None)
    return None


async def _resolved(exchange: Exchange, items: list[Json], user: User | None, *, native: bool) -> list[Json]:
    """The items with each reference replaced by what it names."""
    references = [item.get("id") for item in items if is_a_reference(item)]
    if not (ours := [str(each) for each in references if locate(each)]):
        if references and not (native and exchange.caller.key.user_id is None):
            raise NotFound("An item_reference names no stored item.")
        return items
    # Any other reference is to a hosted tool's item, which is stored with its reply.
    found = await exchange.caller.responses.areferenced(await owner_of(exchange, ours[0], user), ours)
    kept = (found.get(str(item.get("id"))) if is_a_reference(item) else item for item in items)
    return list(filter(None, kept))
