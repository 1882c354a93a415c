"""Acts on a request, made in a chat, to forget something. It hides and never deletes, so an edit can undo it."""

from collections.abc import Iterable

from turnkeeper.domain.memory import Hidden, Method, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.core.events import speaker_of
from turnkeeper.engine.memory import change_log, supersede
from turnkeeper.engine.session import stored_state
from turnkeeper.memory import eligibility
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


def hide(tx: Tx, request: EventRow, facts: Iterable[Version], messages: Iterable[int], *, by_rule: bool) -> None:
    """Hide these facts with their history and sources, these messages, and the request, which may repeat them."""
    versions = {
        version.position: version
        for fact in facts
        if fact.said_at <= request.said_at and fact.claim.method is not Method.APPLICATION
        for version in (memories.versions_of(tx, fact.fact_id) if fact.status is Status.ACTIVE else [fact])
        if version.claim.method is not Method.APPLICATION and version.status not in (Status.HIDDEN, Status.REJECTED)
    }
    cited = (s.position for sources in memories.sources(tx, list(versions)).values() for s in sources if s.is_message)
    positions = sorted({request.position, *messages, *cited})
    tombstones = {
        at: supersede.tombstone_for(tx, version, Reason.FORGOTTEN, request.said_at + 1)
        for at, version in versions.items()
    }
    change_log.record(tx, Hidden(request.position, Reason.FORGOTTEN, tuple(positions), dict(tombstones), by_rule))
    conversations.set_overview(tx, log.conversations_of(tx, positions), None)
    stored_state.realign_all(tx)


def hide_everything(tx: Tx, request: EventRow, *, by_rule: bool) -> None:
    """Hide everything that the user said up to the request, and the facts about them.

    A rule may have misread the request, so it spares safety facts. In a group chat, only the speaker's own messages and
    facts are hidden.
    """
    facts = memories.everything(tx, [Status.ACTIVE.value, Status.UNCERTAIN.value])
    facts = [fact for fact in facts if not (by_rule and eligibility.is_safety(fact.claim))]
    positions = log.said_by_the_user(tx, request.said_at)
    if speaker := speaker_of(tx, request):
        theirs = [message.position for message in log.at_positions(tx, positions) if speaker_of(tx, message) == speaker]
        if len(theirs) < len(positions):
            positions, cited = theirs, memories.citing(tx, theirs)
            facts = [fact for fact in facts if fact in cited or fact.claim.subject.casefold() == speaker.casefold()]
    hide(tx, request, facts, positions, by_rule=by_rule)
