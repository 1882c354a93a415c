"""The first step of a turn: looks up its idempotency key, stores its input, and fixes its boundary in the log.

the key's turn is    then
unknown              begin it
erased               refuse
done                 replay its reply
running              wait, and look again
failed or lapsed     run it again on the same input, unless the conversation has moved on
"""

from collections.abc import Sequence

import msgspec

from turnkeeper.context.entries import Entry
from turnkeeper.domain.errors import IdempotencyConflict, InvalidInput, TurnOvertaken
from turnkeeper.domain.messages import text_of
from turnkeeper.engine.prompt import history
from turnkeeper.engine.turns import branching
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import branches, turns
from turnkeeper.store.conversations import Access, ConversationRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import Opening, TurnRow, TurnStatus

# The id that a preview's plan gives to input that was not stored.
_UNSAVED = "preview"


def earlier_attempt(tx: Tx, request: TurnRequest) -> TurnRow | None:
    """The turn that has already used this request's idempotency key."""
    earlier = turns.find(tx, request.turn_id) if request.key else None
    if earlier and earlier.fingerprint != request.fingerprint(tx):
        raise IdempotencyConflict(
            "This idempotency key was first used with other content or in another conversation. Use a new key."
        )
    return earlier


def store_input(
    runtime: TurnRuntime, tx: Tx, conversation: ConversationRow, request: TurnRequest, earlier: TurnRow | None
) -> tuple[Opening, list[Entry]]:
    """Store the turn's input, and return it with the turn's opening. A retry reuses those of its `earlier` attempt."""
    if earlier is None:
        return _open(runtime, tx, conversation, request)
    if conversation.turn != earlier.id:
        raise TurnOvertaken("This turn failed, and the conversation has since moved on. Send it with a new key.")
    opening = earlier.opening
    if request.replaces or (request.after and opening.replaced):
        branching.move(tx, conversation, opening.last, request.turn_id)
    return opening, history.between(runtime.prompt, tx, conversation.number, opening.boundary, opening.last)


def unsaved_input(
    runtime: TurnRuntime, tx: Tx, conversation: ConversationRow, request: TurnRequest
) -> tuple[Opening, list[Entry], list[Entry]]:
    """For a preview: the opening, all of the input, and the part of the input that is not stored."""
    stored = _unanswered(runtime, tx, conversation, request)
    unsaved = [
        history.new_entry(
            runtime.prompt, tx.owner.position + number, draft.id or f"{_UNSAVED}:{number}", draft.body, branches.END
        )
        for number, draft in enumerate(request.drafts[len(stored) :], 1)
    ]
    return _opening(tx, conversation.head, stored + unsaved), stored + unsaved, unsaved


def with_query_vector(runtime: TurnRuntime, request: TurnRequest) -> TurnRequest:
    """Embedding the question is a model call, so it comes before the turn's transaction."""
    if (embeddings := runtime.prompt.search.embeddings) is None:
        return request
    ref, questions = request.ref, [draft.body for draft in request.drafts if draft.body["role"] == "user"]
    with runtime.db.read(ref.identity) as tx:
        conversation = ref.find(tx)[0]
        if not ref.may(conversation, Access.READ):
            return request
        questions = questions or [
            tx.decode(row[2]) for row in branches.last_question(tx, conversation.number, branches.END)
        ]
    embedded = embeddings.query_for_a_turn(ref.identity, "\n".join(map(text_of, questions)))
    return request._replace(compiler=request.compiler._replace(embedded=embedded))


def _open(
    runtime: TurnRuntime, tx: Tx, conversation: ConversationRow, request: TurnRequest
) -> tuple[Opening, list[Entry]]:
    replaced, ref, moved = conversation.head, request.ref, bool(request.replaces or request.regenerate)
    if request.regenerate:
        opening, inputs = _regenerating(runtime, tx, conversation)
    else:
        if request.replaces:
            edited = branching.message_in(tx, conversation, request.replaces)
            if edited.role != "user":
                raise InvalidInput("Only a user's message can be edited. Regenerate a reply, or rewind past it.")
            branching.move(tx, conversation, edited.parent or 0, request.turn_id)
        elif request.after:
            branching.move(
                tx, conversation, branching.message_in(tx, conversation, request.after).position, request.turn_id
            )
            moved = conversation.head != replaced
        inputs = [] if request.replaces or request.after else _unanswered(runtime, tx, conversation, request)
        events = ref.add_messages(tx, conversation, request.drafts[len(inputs) :], request.turn_id)
        inputs += [history.entry_of(runtime.prompt, tx, event) for event in events]
        opening = _opening(tx, conversation.head, inputs)
    replaced = replaced if moved else 0
    return msgspec.structs.replace(opening, replaced=replaced, feeds=ref.access is Access.FEED), inputs


def _regenerating(runtime: TurnRuntime, tx: Tx, conversation: ConversationRow) -> tuple[Opening, list[Entry]]:
    """Open a turn that regenerates the last reply. The old reply stays on the branch until something replaces it."""
    newest = history.between(runtime.prompt, tx, conversation.number, 0, conversation.head, 2)
    if not newest:
        raise InvalidInput("This conversation has no reply to regenerate.")
    if newest[-1].role == "assistant":
        old = newest.pop().position
        if not newest or newest[-1].role not in ("user", "tool"):
            return Opening(old - 1, (), newest[-1].position if newest else 0, tx.now), []
    return _opening(tx, newest[-1].position, newest[-1:]), newest[-1:]


def _unanswered(runtime: TurnRuntime, tx: Tx, conversation: ConversationRow, request: TurnRequest) -> list[Entry]:
    """Stored messages with no reply yet, to reuse as this turn's input rather than store the input twice.

    They must equal the request's messages. A request with no content takes the last message, if it is a user's or a
    tool's.
    """
    after, number = conversation.answered if request.drafts else 0, conversation.number
    waiting = history.between(runtime.prompt, tx, number, after, conversation.head, len(request.drafts) or 1)
    if waiting and not _matches_request(waiting, request) and conversation.turn:
        # A failed turn's tool steps may follow its input. They stay, so that the model sees what was done.
        failed = turns.find(tx, conversation.turn)
        if failed and failed.status is TurnStatus.FAILED and not failed.opening.replaced and request.drafts:
            waiting = history.between(
                runtime.prompt, tx, number, failed.opening.boundary, max(failed.opening.inputs, default=0)
            )
    return waiting if waiting and _matches_request(waiting, request) else []


def _matches_request(waiting: Sequence[Entry], request: TurnRequest) -> bool:
    if waiting[-1].role not in ("user", "tool") or len(waiting) != (len(request.drafts) or 1):
        return False
    return all(
        draft.id in (None, entry.id)
        and entry.message == history.new_entry(request.compiler.runtime, 0, "", draft.body).message
        for entry, draft in zip(waiting, request.drafts, strict=False)
    )


def _opening(tx: Tx, last: int, inputs: Sequence[Entry]) -> Opening:
    boundary = inputs[0].position - 1 if inputs else tx.owner.position
    return Opening(boundary, tuple(entry.position for entry in inputs), last, tx.now)
