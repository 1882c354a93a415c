"""Begins a turn: claims its key, stores its input, fixes its boundary, takes the lease and compiles.

    the key's turn is    then
    unknown              begin it
    done                 replay its reply
    running              wait, and look again
    failed or lapsed     run it again on the same input, unless the conversation has moved on

It is one transaction, so a refusal of any kind stores nothing.
"""

from collections.abc import Sequence

from turnkeeper.context.entries import Entry, entry_for
from turnkeeper.context.request import Prompt
from turnkeeper.domain.errors import IdempotencyConflict, InvalidInput, TurnOvertaken
from turnkeeper.domain.records import Reply
from turnkeeper.engine import branching, history, indexing, replies
from turnkeeper.engine.asking import Ask
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.line import when_free
from turnkeeper.engine.prompts import open_loop
from turnkeeper.engine.runtime import Runtime, token
from turnkeeper.store import branches, conversations, log, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import Opening, TurnRow, TurnStatus

# The id that a preview's plan gives to input that was not stored.
_UNSAVED = "preview"


def begin(runtime: Runtime, ask: Ask, *, streaming: bool = False) -> Attempt | Reply:
    place = ask.compiler.place
    earlier: TurnRow | None = None
    fingerprint = 0

    def replay(tx: Tx) -> Attempt | Reply | None:
        nonlocal earlier, fingerprint
        if not ask.keyed:
            return None
        earlier, fingerprint = turns.find(tx, ask.turn_id), tx.digest(ask.fingerprint())
        if earlier and earlier.fingerprint != fingerprint:
            raise IdempotencyConflict(
                "This idempotency key was first used with other content or in another conversation. Use a new key."
            )
        return replies.stored(tx, earlier, replayed=True) if earlier and earlier.status is TurnStatus.DONE else None

    def start(tx: Tx, conversation: ConversationRow) -> Attempt | Reply:
        indexing.catch_up(runtime, tx)
        if earlier is None:
            opening, inputs = _open(runtime, tx, conversation, ask)
        elif conversation.turn == earlier.id:
            opening = earlier.opening
            inputs = history.between(runtime, tx, conversation.number, opening.boundary, opening.last)
        else:
            raise TurnOvertaken("This turn failed, and the conversation has since moved on. Send it with a new key.")
        compiled = ask.compiler.compile(tx, conversation, opening, opening.last, open_loop(conversation, inputs))
        turn = TurnRow(
            ask.turn_id,
            conversation.number,
            fingerprint,
            TurnStatus.RUNNING,
            token(),
            streaming,
            False,
            opening,
        )
        turns.start(tx, turn, runtime.config.lease, compiled.prompt.plan)
        conversation.turn = turn.id
        conversations.save(tx, conversation)
        return Attempt(runtime, ask, conversation, turn, compiled)

    # Not synced: nobody has been told anything yet, and the commit's sync covers this write too.
    begun = when_free(runtime, place, start, mode=Mode.WRITE, wait=ask.wait, instead=replay)
    if isinstance(begun, Attempt):
        begun.keep_alive()
    return begun


def preview(runtime: Runtime, ask: Ask) -> Prompt:
    place = ask.compiler.place
    with runtime.read(place.identity) as tx:
        conversation, _ = place.find(tx)
        inputs = _unanswered(runtime, tx, conversation, ask)
        unsaved = [
            entry_for(
                tx.owner.position + number,
                draft.id or f"{_UNSAVED}:{number}",
                draft.body,
                ask.compiler.settings.count,
            )
            for number, draft in enumerate(ask.drafts[len(inputs) :], 1)
        ]
        inputs += unsaved
        opening = _opening(tx, conversation.head, inputs)
        return ask.compiler.compile(
            tx, conversation, opening, opening.last, open_loop(conversation, inputs), unsaved
        ).prompt


def _open(runtime: Runtime, tx: Tx, conversation: ConversationRow, ask: Ask) -> tuple[Opening, list[Entry]]:
    if ask.replaces:
        edited = branching.on_branch(tx, conversation, ask.replaces)
        if edited.role != "user":
            raise InvalidInput("Only a user's message can be edited. Regenerate a reply, or rewind past it.")
        branching.rewind(tx, conversation, edited.position - 1, ask.turn_id)
    if ask.regenerate:
        return _regenerating(runtime, tx, conversation)
    inputs = [] if ask.replaces else _unanswered(runtime, tx, conversation, ask)
    drafts = ask.drafts[len(inputs) :]
    given = [draft.id for draft in drafts if draft.id]
    if len(set(given)) < len(given) or log.with_ids(tx, given):
        raise InvalidInput("A message with this id is already stored. To retry a turn, send its idempotency key.")
    events = ask.compiler.place.add_messages(tx, conversation, drafts, ask.turn_id)
    inputs += [history.entry_of(runtime, tx, event) for event in events]
    return _opening(tx, conversation.head, inputs), inputs


def _regenerating(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> tuple[Opening, list[Entry]]:
    """The old reply stays on the branch until the new one is written, so a failure loses nothing."""
    newest = history.between(runtime, tx, conversation.number, 0, conversation.head, 2)
    if not newest:
        raise InvalidInput("This conversation has no reply to regenerate.")
    if newest[-1].role == "assistant":
        replaced = newest.pop().position
        if not newest or newest[-1].role not in ("user", "tool"):
            return Opening(replaced - 1, (), branches.last_position(tx, conversation.number, replaced - 1), tx.now), []
    return _opening(tx, newest[-1].position, newest[-1:]), newest[-1:]


def _unanswered(runtime: Runtime, tx: Tx, conversation: ConversationRow, ask: Ask) -> list[Entry]:
    """The stored messages that this turn is really about: the same input, or any if it has none."""
    after = conversation.answered if ask.drafts else 0
    waiting = history.between(runtime, tx, conversation.number, after, conversation.head, len(ask.drafts) or 1)
    if not waiting or waiting[-1].role not in ("user", "tool") or len(waiting) < len(ask.drafts):
        return []
    for entry, draft in zip(waiting, ask.drafts, strict=False):
        if draft.id not in (None, entry.id) or entry.message != entry_for(0, "", draft.body, len).message:
            return []
    return waiting


def _opening(tx: Tx, last: int, inputs: Sequence[Entry]) -> Opening:
    boundary = inputs[0].position - 1 if inputs else tx.owner.position
    return Opening(boundary, tuple(entry.position for entry in inputs), last, tx.now)
