"""Reads the memory model's next batch: unread messages of one conversation, and the facts to show beside them."""

from typing import NamedTuple

from turnkeeper.domain.memory import Hidden
from turnkeeper.domain.messages import Json
from turnkeeper.engine.core.conversation_ref import scopes_of
from turnkeeper.engine.ingest import guesses, infer_state, known_facts
from turnkeeper.engine.ingest.guesses import Guess
from turnkeeper.engine.ingest.known_facts import Known
from turnkeeper.engine.ingest.operations import Proposal
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import forget_requests, model_batch
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.session import overviews
from turnkeeper.memory import extraction_prompt
from turnkeeper.memory.answers import Request
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


class Batch(NamedTuple):
    earlier: list[EventRow]
    messages: list[EventRow]
    reviewed: list[tuple[EventRow, Hidden]]
    """The rules' decisions to forget that the model has yet to review. It must see what they hide."""
    shown: Shown
    known: Known
    guesses: list[Guess]
    request: Request
    versions: tuple[int, int]
    """These change with anything that could hide or redact more of the messages."""


def read(runtime: IngestRuntime, tx: Tx, share: float) -> Batch | None:
    """`share` scales the batch's size, where 1 is a full batch. 0 means one message, with no earlier context."""
    if (first := log.first_unread(tx)) is None:
        return None
    conversation = conversations.numbered(tx, first.conversation or 0)
    messages = messages_of(tx, conversation.number, first.position, tx.owner.imports_upto, share)
    positions = {message.position for message in messages}
    reviewed = [pair for pair in forget_requests.decisions(tx) if pair[1].by_rule and pair[1].request in positions]
    earlier = model_batch.context_of(tx, first) if share else []
    shown = model_batch.shown(tx, earlier, messages, reviewed)
    known = known_facts.choose(tx, scopes_of(tx, conversation), messages, int(known_facts.MOST_FACTS * (share or 1)))
    old = [shown.lines[name] for name, event in shown.events.items() if event.position < first.position]
    overview = overviews.of(tx, conversation)
    state: list[Json] = runtime.db.redactor.screens.model.data(infer_state.entries(tx, conversation))
    request = extraction_prompt.prompt(
        runtime.memory.domain,
        known.listed(tx),
        old,
        list(shown.lines.values())[len(old) :],
        tx.redactor.for_model(overview.summary) if overview else "",
        state,
    )
    return Batch(
        earlier, messages, reviewed, shown, known, guesses.to_review(tx, shown, known, reviewed), request, _versions(tx)
    )


def messages_of(tx: Tx, conversation: int, first: int, imports: int, share: float) -> list[EventRow]:
    found = log.for_the_model(tx, conversation, first, imports, int(model_batch.MOST_MESSAGES * share) or 1)
    return model_batch.within_a_call(tx, found, int(model_batch.MOST_CHARACTERS * share))


def is_unchanged(tx: Tx, batch: Batch, proposals: list[Proposal]) -> bool:
    """Whether the messages and facts that the model's answer depends on are unchanged. If not, it is discarded."""
    events = [*batch.earlier, *batch.messages]
    if len(log.at_positions(tx, sorted({e.position for e in events}), live=True)) < len({e.position for e in events}):
        return False
    if (first := log.first_unread(tx)) is None or first.position != batch.messages[0].position:
        return False
    if (
        _versions(tx) != batch.versions
        and model_batch.shown(tx, batch.earlier, batch.messages, batch.reviewed) != batch.shown
    ):
        return False
    touched = [
        each
        for proposal in proposals
        for each in (*proposal.needs, *(question.target for question in proposal.questions))
        if isinstance(each, Version)
    ]
    touched += [guess.made for guess in batch.guesses if isinstance(guess.made, Version)]
    statuses = {
        version.position: version.status for version in memories.at_positions(tx, [v.position for v in touched])
    }
    return all(statuses.get(version.position) is version.status for version in touched)


def _versions(tx: Tx) -> tuple[int, int]:
    return tx.owner.tombstones_version, tx.owner.index_version
