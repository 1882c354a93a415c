"""Reads and erases the responses that the gateway has stored."""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.conversation import Conversation
from turnkeeper.api.keeper import Keeper
from turnkeeper.api.user import User
from turnkeeper.domain.errors import Erased, NotFound
from turnkeeper.domain.messages import NOTE, Json
from turnkeeper.domain.records import Reply
from turnkeeper.engine.turns import replies
from turnkeeper.protocols.responses.ids import Locator, locate
from turnkeeper.protocols.responses.items import listed
from turnkeeper.protocols.responses.replies import named, output_of
from turnkeeper.store import branches, conversations, log, turns
from turnkeeper.store.admin import audit
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

RULES = "rules"
"""In a reply's details: the system and developer items so far. Unlike `instructions`, they hold for later responses."""
# The newest reply is looked for among this many messages.
_LOOKED_AT = 64
_NO_RESPONSE = "There is no stored response with this id."


class StoredResponse(NamedTuple):
    reply: Reply
    conversation_id: str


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

    def rules_of(self, chat: Conversation) -> str:
        with self._engine.db.read(chat._ref.identity) as tx:
            rows = branches.newest(tx, chat._ref.find(tx)[0].number, 0, branches.END, _LOOKED_AT)
            return next((_rules(body) for body in (tx.decode(row[2]) for row in rows) if NOTE in body), "")

    def input_items(self, user: User, identity: str) -> list[Json]:
        ids = self.response(user, identity).reply.plan.current_ids
        with self._engine.db.read(user._identity) as tx:
            events = log.with_ids(tx, ids)
            return [item for each in ids if each in events for item in items_of(tx, events[each])]

    def delete_response(self, user: User, identity: str) -> None:
        """Erase the reply and its input. Later responses then follow what came before them."""
        reply = self.response(user, identity).reply
        if reply.details.get(RULES):
            self._engine.db.long_write(user._identity, lambda tx: _drop_rules(tx, _turn(tx, identity)), existing=True)
        for message_id in (*reply.plan.current_ids, *[reply.id] * (not reply.notice)):
            user.erase_message(message_id)

    arules_of = delegate(rules_of)
    aowner = delegate(owner)
    aresponse = delegate(response)
    areferenced = delegate(referenced)
    ainput_items = delegate(input_items)
    adelete_response = delegate(delete_response)


def _rules(message: Json) -> str:
    return str(message.get(NOTE, {}).get("details", {}).get(RULES, ""))


def _drop_rules(tx: Tx, turn: turns.TurnRow) -> None:
    """Take the system and developer items of this turn's input out of the later replies that carry them on."""
    events = log.of_conversation(tx, turn.conversation, 0, branches.END)
    parents = {event.position: event.parent or 0 for event in events}
    replies_at = {event.position: tx.decode(event.body) for event in events if event.role == "assistant"}
    before = parents.get(turn.reply or 0, 0)
    while before and NOTE not in replies_at.get(before, ()):
        before = parents.get(before, 0)
    own = _rules(replies_at.get(turn.reply or 0, {})).removeprefix(_rules(replies_at.get(before, {})))
    for position, message in replies_at.items():
        if own and position > (turn.reply or 0) and own in (rules := _rules(message)):
            message[NOTE]["details"][RULES] = rules.replace(own, "", 1).strip()
            log.rewrite(tx, position, message)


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


def items_of(tx: Tx, event: EventRow) -> list[Json]:
    message = tx.decode(event.body)
    if event.turn and message.get(NOTE, {}).get("details", {}).get("request", {}).get("store"):
        return named(output_of(message), Locator(event.turn, tx.identity.key))
    return listed(message, event.id)
