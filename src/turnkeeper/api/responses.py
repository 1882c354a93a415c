"""What the Responses and Conversations routes read and write apart from turns."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import dropwhile, islice
from typing import NamedTuple

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.conversation import Conversation
from turnkeeper.api.keeper import Keeper
from turnkeeper.api.user import User
from turnkeeper.domain.errors import Erased, NotFound
from turnkeeper.domain.inputs import check_payload, from_micros
from turnkeeper.domain.messages import NOTE, Json
from turnkeeper.domain.records import Reply
from turnkeeper.engine.admin import erase
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.turns import replies
from turnkeeper.protocols.responses.ids import Locator, locate
from turnkeeper.protocols.responses.items import as_messages, listed
from turnkeeper.protocols.responses.replies import named, output_of
from turnkeeper.store import branches, conversations, log, turns
from turnkeeper.store.admin import audit
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_KIND = "responses"
_PAGE = 200
_NO_RESPONSE, _NO_ITEM = "There is no stored response with this id.", "There is no item with this id."


class StoredResponse(NamedTuple):
    reply: Reply
    conversation_id: str


class Opened(NamedTuple):
    at: datetime
    metadata: Json
    claimed_by: bytes | None
    """For a conversation that was opened with no user, the owner who has since taken it over."""


class Responses:
    def __init__(self, keeper: Keeper) -> None:
        self._engine = keeper._engine

    def owner(self, key: bytes) -> tuple[str, str] | None:
        """The tenant and the user that an id's locator stands for."""
        with self._engine.db.raw(Mode.READ) as raw:
            found = audit.owner_with(raw, key)
        return (found.tenant, found.name) if found else None

    def key_of(self, user: User) -> bytes:
        return user._identity.key

    def response(self, user: User, identity: str) -> StoredResponse:
        with self._engine.db.read(user._identity) as tx:
            try:
                turn = _turn(tx, identity)
            except Erased:
                raise NotFound(_NO_RESPONSE) from None
            return StoredResponse(_reply(tx, turn), conversations.numbered(tx, turn.conversation).id)

    def referenced(self, user: User, identities: Sequence[str]) -> dict[str, Json]:
        """The items with these ids. Those that were erased are left out, so that their chat can go on."""
        found: dict[str, Json] = {}
        with self._engine.db.read(user._identity) as tx:
            for locator, identity in {locate(each): each for each in identities}.items():
                try:
                    items = output_of(_reply(tx, _turn(tx, identity)).message)
                except Erased:
                    continue
                assert locator
                found |= {each["id"]: item for each, item in zip(named(items, locator), items, strict=True)}
        return found

    def input_items(self, user: User, identity: str) -> list[Json]:
        ids = self.response(user, identity).reply.plan.current_ids
        with self._engine.db.read(user._identity) as tx:
            events = log.with_ids(tx, ids)
            return [item for each in ids if each in events for item in _items(tx, events[each])]

    def delete_response(self, user: User, identity: str) -> None:
        """Erase the reply and its input. Later responses then follow what came before them."""
        reply = self.response(user, identity).reply
        for message_id in (*reply.plan.current_ids, *[reply.id] * (not reply.notice)):
            user.erase_message(message_id)

    def new_conversation_id(self, user: User) -> str:
        return f"conv_{Locator(os.urandom(12).hex(), user._identity.key)}"

    def open(self, chat: Conversation, metadata: Json, items: Sequence[Json]) -> Opened:
        data = self._engine.db.redactor.for_log(check_payload(metadata, "metadata"))
        self.add_items(chat, items)
        self._record(chat, "opened", data)
        return self.opened(chat)

    def opened(self, chat: Conversation) -> Opened:
        with self._engine.db.read(chat._ref.identity) as tx:
            first = log.of_conversation(tx, chat._ref.find(tx)[0].number, 0, 1)
            events = log.with_ids(tx, [f"{chat.id}:opened", f"{chat.id}:claimed"])
            opened, claimed = (events.get(f"{chat.id}:{step}") for step in ("opened", "claimed"))
            if not first:
                raise NotFound("There is no conversation with this id.")
            metadata = tx.decode(opened.body) if opened else {}
            return Opened(
                from_micros(first[0].at), metadata, bytes.fromhex(tx.decode(claimed.body)) if claimed else None
            )

    def claim(self, unowned: Conversation, owned: Conversation) -> None:
        """Move a conversation that was opened with no user to the first user who is named with it."""
        self._record(unowned, "claimed", owned._ref.identity.key.hex())
        if (opened := self.opened(unowned)).claimed_by != owned._ref.identity.key:
            raise NotFound("There is no conversation with this id.")
        if messages := unowned.messages():
            owned.append([each.raw | {"id": each.id} for each in messages])
        self._record(owned, "opened", opened.metadata)
        for each in messages:
            erase.message(self._engine.ingest, unowned._ref.identity, each.id)

    def add_items(self, chat: Conversation, items: Sequence[Json]) -> list[Json]:
        added = chat.append(as_messages(check_payload(items, "list of items"), exact=True)) if items else []
        return [item for each in added for item in listed(each.raw, each.id)]

    def items(self, chat: Conversation, after: str | None, limit: int, *, newest_first: bool) -> list[Json]:
        with self._engine.db.read(chat._ref.identity) as tx:
            found = (item for _, item in _walk(tx, chat, newest_first=newest_first))
            rest = dropwhile(lambda item: after is not None and item["id"] != after, found)
            if after is not None and next(rest, None) is None:
                raise NotFound(_NO_ITEM)
            return list(islice(rest, limit))

    def item(self, chat: Conversation, identity: str) -> Json:
        with self._engine.db.read(chat._ref.identity) as tx:
            return _find(tx, chat, identity)[1]

    def delete_item(self, chat: Conversation, identity: str) -> None:
        """A reply's items are one message. Its others stay only if it is the newest, where they can be added again."""
        with self._engine.db.read(chat._ref.identity) as tx:
            event, _ = _find(tx, chat, identity)
            is_newest = chat._ref.find(tx)[0].head == event.position
            others = [item for item in _items(tx, event) if item["id"] != identity and is_newest]
        erase.message(self._engine.ingest, chat._ref.identity, event.id)
        self.add_items(chat, others)

    aowner = delegate(owner)
    aresponse = delegate(response)
    areferenced = delegate(referenced)
    ainput_items = delegate(input_items)
    adelete_response = delegate(delete_response)
    aopen = delegate(open)
    aopened = delegate(opened)
    aclaim = delegate(claim)
    aadd_items = delegate(add_items)
    aitems = delegate(items)
    aitem = delegate(item)
    adelete_item = delegate(delete_item)

    def _record(self, chat: Conversation, step: str, data: object) -> None:
        """Only the first record of each step counts."""
        with self._engine.db.write(chat._ref.identity) as tx:
            if not log.with_ids(tx, [identity := f"{chat.id}:{step}"]):
                append_event(tx, chat._ref.open(tx)[0].number, _KIND, data, identity=identity)


def _turn(tx: Tx, identity: str) -> turns.TurnRow:
    locator = locate(identity)
    turn = turns.find(tx, locator.turn_id) if locator and locator.owner == tx.identity.key else None
    if turn is None or turn.status is not turns.TurnStatus.DONE:
        raise NotFound(_NO_RESPONSE)
    return turn


def _reply(tx: Tx, turn: turns.TurnRow) -> Reply:
    reply = replies.stored(tx, turn, replayed=False)
    if not reply.details.get("request", {}).get("store"):
        raise NotFound(_NO_RESPONSE)
    return reply


def _items(tx: Tx, event: EventRow) -> list[Json]:
    message = tx.decode(event.body)
    if event.turn and message.get(NOTE, {}).get("details", {}).get("request", {}).get("store"):
        return named(output_of(message), Locator(event.turn, tx.identity.key))
    return listed(message, event.id)


def _walk(tx: Tx, chat: Conversation, *, newest_first: bool) -> Iterator[tuple[EventRow, Json]]:
    number, edge = chat._ref.find(tx)[0].number, branches.END if newest_first else 0
    while True:
        if newest_first:
            page = log.at_positions(tx, [row[0] for row in branches.newest(tx, number, 0, edge - 1, _PAGE)])[::-1]
        else:
            page = branches.oldest(tx, number, edge, _PAGE)
        for event in page:
            yield from ((event, item) for item in _items(tx, event)[:: -1 if newest_first else 1])
        if len(page) < _PAGE:
            return
        edge = page[-1].position


def _find(tx: Tx, chat: Conversation, identity: str) -> tuple[EventRow, Json]:
    for event, item in _walk(tx, chat, newest_first=True):
        if item["id"] == identity:
            return event, item
    raise NotFound(_NO_ITEM)
