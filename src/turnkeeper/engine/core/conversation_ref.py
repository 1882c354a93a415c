"""Names one conversation of one user, and writes to its log."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from functools import partial
from typing import NamedTuple

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import from_micros, to_micros
from turnkeeper.domain.memory import Scope
from turnkeeper.domain.messages import Draft, Json, text_of
from turnkeeper.domain.records import Kind
from turnkeeper.store import branches, conversations, log, memories
from turnkeeper.store.conversations import Access, ConversationRow, Occupancy
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

FREE = Occupancy(running=False, lapsed=False, next_caller=None)


class ConversationRef(NamedTuple):
    identity: Identity
    zone: tzinfo
    id: str
    project: str | None = None
    agent: str | None = None
    access: Access = Access.FEED
    org: str | None = None
    for_one_call: bool = False
    """Whether `access` limits only this call, so that a conversation which it creates has full access."""

    @property
    def key(self) -> tuple[bytes, str]:
        return self.identity.key, self.id

    def find(self, tx: Tx) -> tuple[ConversationRow, Occupancy]:
        """The conversation's row and whether it is busy. One that does not exist yet is empty, with the number 0."""
        found = conversations.find(tx, self.id)
        if found is None:
            return ConversationRow(self.id, 0, self.project, self.agent, self.access), FREE
        row = found[0]
        if self.project not in (None, row.project) or self.agent not in (None, row.agent):
            raise InvalidInput("This conversation was created with another project or agent. Use a new id.")
        return found

    def open(self, tx: Tx) -> tuple[ConversationRow, Occupancy]:
        row, occupancy = self.find(tx)
        access = Access.FEED if self.for_one_call else self.access
        return row if row.number else conversations.create(tx, self.id, self.project, self.agent, access), occupancy

    def may(self, conversation: ConversationRow, access: Access) -> bool:
        """Whether this access to memory is allowed, both by this ref and by how the conversation was created."""
        return min(self.access, conversation.memory) >= access

    def add_messages(
        self, tx: Tx, conversation: ConversationRow, drafts: Sequence[Draft], turn: str | None = None
    ) -> list[EventRow]:
        given = [draft.id for draft in drafts if draft.id]
        if len(set(given)) < len(given) or log.with_ids(tx, given):
            raise InvalidInput("A message with this id is already stored. To retry a turn, send its idempotency key.")
        events = []
        for draft in drafts:
            events.append(self.new_message(tx, conversation, draft, turn))
            branches.advance(conversation, events[-1])
        log.add(tx, *events)
        branches.add(tx, conversation, events)
        for number, (event, draft) in enumerate(zip(events, drafts, strict=True)):
            record_secrets(tx, event, draft.body, events[max(number - 2, 0) : number])
        return events

    def new_message(
        self, tx: Tx, conversation: ConversationRow, draft: Draft, turn: str | None, *, cancelled: bool = False
    ) -> EventRow:
        offset = None if self.zone is UTC else (draft.at or from_micros(tx.now)).astimezone(self.zone).utcoffset()
        # Once a branch holds something that must stay in it, any reply there may repeat that.
        may_echo = conversation.private_from and draft.body["role"] != "user"
        feeds = self.may(conversation, Access.FEED) and draft.feeds and not may_echo
        return log.new_event(
            tx,
            Kind.MESSAGE.value,
            draft.body,
            conversation=conversation.number,
            turn=turn,
            identity=draft.id,
            role=draft.body["role"],
            recall_scope=recall_scope_of(tx, conversation) if feeds else None,
            parent=conversation.head,
            cancelled=cancelled,
            imported=draft.imported,
            at=to_micros(draft.at) if draft.at else None,
            zone=int(offset.total_seconds() // 60) if offset else 0,
            undated=draft.undated,
        )


def record_secrets(tx: Tx, message: EventRow, body: Json, just_before: Sequence[EventRow] = ()) -> None:
    """`just_before` were logged with it, and may not be readable yet."""
    tx.redactor.record_secrets(
        tx, message.position, body["role"], text_of(body), partial(_previous_exchange, tx, [*just_before, message])
    )


def _previous_exchange(tx: Tx, newest: Sequence[EventRow]) -> str:
    """The ends of the two messages before the newest, to see whether they asked for a secret or gave one.

    It takes two because a correction ("sorry, it's …") comes after the reply to the message that it corrects.
    """
    rows = branches.newest(tx, newest[0].conversation or 0, 0, newest[0].position - 1, 3 - len(newest))
    bodies = [*(row[2] for row in rows), *(each.body for each in newest[:-1])]
    return " ".join(text_of(tx.decode(body))[-150:] for body in bodies)


def recall_scope_of(tx: Tx, conversation: ConversationRow) -> int:
    """Messages are recalled only into conversations of the same project and agent."""
    if conversation.project is None and conversation.agent is None:
        return 0
    return tx.keyed_hash(f"realm\0{conversation.project or ''}\0{conversation.agent or ''}") + 1


def scopes_of(tx: Tx, conversation: ConversationRow) -> list[int]:
    """The scopes of the memories that a conversation can see."""
    names = {Scope.SESSION: conversation.id, Scope.AGENT: conversation.agent, Scope.PROJECT: conversation.project}
    scopes = [0, *(memories.scope_key(tx, scope, name) for scope, name in names.items() if name)]
    if conversation.agent and conversation.project:
        scopes.append(memories.scope_key(tx, Scope.AGENT, conversation.agent, conversation.project))
    return scopes
