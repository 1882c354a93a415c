"""A conversation as the Conversations API shows it: opened with metadata, and made of items."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import dropwhile, islice
from typing import NamedTuple

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.conversation import Conversation
from turnkeeper.api.keeper import Keeper
from turnkeeper.api.responses import items_of
from turnkeeper.api.user import User
from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.inputs import check_payload, from_micros
from turnkeeper.domain.messages import Draft, Json
from turnkeeper.engine import stale_filter
from turnkeeper.engine.admin import erase
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.turns import append
from turnkeeper.protocols.responses.ids import Locator
from turnkeeper.protocols.responses.items import as_messages, is_a_reference, listed
from turnkeeper.store import branches, log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_KIND = "responses"
_PAGE = 200
_NO_ITEM = "There is no item with this id."


class Opened(NamedTuple):
    at: datetime
    metadata: Json
    claimed_by: bytes | None
    """For a conversation that was opened with no user, the owner who has since taken it over."""


class Items:
    def __init__(self, keeper: Keeper) -> None:
        self._engine = keeper._engine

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
        """Move a conversation that was opened with no user to the first user who is named with it.

        What it holds was not said as that user, so it gives no facts. Each step can be repeated after a crash.
        """
        messages, key = unowned.messages(), owned._ref.identity.key
        self._append(owned, [Draft(each.raw, each.id, each.at, imported=True, feeds=False) for each in messages])
        self._record(owned, "opened", self.opened(unowned).metadata)
        self._record(unowned, "claimed", key.hex())
        if self.opened(unowned).claimed_by != key:
            owned.delete()
            raise NotFound("There is no conversation with this id.")
        for each in messages:
            erase.message(self._engine.ingest, unowned._ref.identity, each.id)

    def add_items(self, chat: Conversation, items: Sequence[Json], key: str | None = None) -> list[Json]:
        """With the same idempotency `key`, they are not added again."""
        if any(map(is_a_reference, items)):
            raise InvalidInput("An item must have a type or a role. Add the item itself, and not a reference to it.")
        messages = as_messages(check_payload(items, "list of items"), exact=True)
        if key:
            prefix = blake2b(f"{chat.id}\0{key}".encode(), digest_size=10).hexdigest()
            messages = [each | {"id": f"msg_{prefix}{at:x}"} for at, each in enumerate(messages)]
        return [item for each in (chat.append(messages) if messages else ()) for item in listed(each.raw, each.id)]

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
            stays = chat._ref.find(tx)[0].head == event.position and event.position not in stale_filter.hidden_of(tx)
            others = [item for item in items_of(tx, event) if item["id"] != identity and stays]
        erase.message(self._engine.ingest, chat._ref.identity, event.id)
        said_at = from_micros(event.said_at)
        self._append(
            chat, [Draft(each, at=said_at, imported=True, feeds=False) for each in as_messages(others, exact=True)]
        )

    aopen = delegate(open)
    aopened = delegate(opened)
    aclaim = delegate(claim)
    aadd_items = delegate(add_items)
    aitems = delegate(items)
    aitem = delegate(item)
    adelete_item = delegate(delete_item)

    def _append(self, chat: Conversation, drafts: list[Draft]) -> None:
        if drafts:
            append.append_when_free(self._engine.turns, chat._ref, drafts)

    def _record(self, chat: Conversation, step: str, data: object) -> None:
        """Only the first record of each step counts."""
        with self._engine.db.write(chat._ref.identity) as tx:
            if not log.with_ids(tx, [identity := f"{chat.id}:{step}"]):
                append_event(tx, chat._ref.open(tx)[0].number, _KIND, data, identity=identity)


def _walk(tx: Tx, chat: Conversation, *, newest_first: bool) -> Iterator[tuple[EventRow, Json]]:
    number, edge = chat._ref.find(tx)[0].number, branches.END if newest_first else 0
    while True:
        if newest_first:
            page = log.at_positions(tx, [row[0] for row in branches.newest(tx, number, 0, edge - 1, _PAGE)])[::-1]
        else:
            page = branches.oldest(tx, number, edge, _PAGE)
        for event in page:
            yield from ((event, item) for item in items_of(tx, event)[:: -1 if newest_first else 1])
        if len(page) < _PAGE:
            return
        edge = page[-1].position


def _find(tx: Tx, chat: Conversation, identity: str) -> tuple[EventRow, Json]:
    for event, item in _walk(tx, chat, newest_first=True):
        if item["id"] == identity:
            return event, item
    raise NotFound(_NO_ITEM)
