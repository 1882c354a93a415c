"""Acts on a request, made in a chat, to forget something. It hides and never deletes, so an edit can undo it."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import AnyChange, ForgetRequest, Hidden, Method, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import ledger, states
from turnkeeper.engine.place import speaker_of
from turnkeeper.memory import standing
from turnkeeper.store import conversations, hidden, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx


def forget(tx: Tx, request: EventRow, facts: Iterable[Version], messages: Iterable[int], *, by_rule: bool) -> None:
    """Hide these facts, their past and their sources, these messages, and the request, which may name the secret."""
    versions = {
        version.position: version
        for fact in facts
        if fact.said <= request.said and fact.claim.method is not Method.APPLICATION
        for version in (memories.in_slot(tx, fact.slot) if fact.status is Status.ACTIVE else [fact])
        if version.claim.method is not Method.APPLICATION and version.status not in (Status.HIDDEN, Status.REJECTED)
    }
    cited = (s.position for sources in memories.sources(tx, list(versions)).values() for s in sources if s.is_message)
    positions = sorted({request.position, *messages, *cited})
    marks = {at: ledger.mark_of(tx, version, Reason.FORGOTTEN, request.said + 1) for at, version in versions.items()}
    ledger.record(tx, Hidden(request.position, Reason.FORGOTTEN, tuple(positions), dict(marks), by_rule))
    conversations.set_overview(tx, log.conversations_of(tx, positions), None)
    states.realign_all(tx)


def forget_everything(tx: Tx, request: EventRow, *, by_rule: bool) -> None:
    """A rule may have misread the request, so it leaves what is dangerous to lose. One of a group speaks for one."""
    facts = memories.everything(tx, [Status.ACTIVE.value, Status.UNCERTAIN.value])
    facts = [fact for fact in facts if not (by_rule and standing.is_safety(fact.claim))]
    said = log.said_by_the_user(tx, request.said)
    if speaker := speaker_of(tx, request):
        theirs = [message.position for message in log.at_positions(tx, said) if speaker_of(tx, message) == speaker]
        if len(theirs) < len(said):
            said, cited = theirs, memories.citing(tx, theirs)
            facts = [fact for fact in facts if fact in cited or fact.claim.subject.casefold() == speaker.casefold()]
    forget(tx, request, facts, said, by_rule=by_rule)


def decisions(tx: Tx) -> list[tuple[EventRow, Hidden]]:
    """The decisions to forget that now hold, oldest first."""
    logged = log.at_positions(tx, hidden.holding(tx)) if tx.owner.retired else []
    changes = ((event, tx.decode(event.body, AnyChange | None)) for event in logged)
    return [(event, each) for event, each in changes if isinstance(each, Hidden) and each.reason is Reason.FORGOTTEN]


def covered(tx: Tx, made: Sequence[Hidden]) -> tuple[list[Version], list[EventRow]]:
    """What these decisions hide that is still stored."""
    versions = memories.at_positions(tx, sorted({at for each in made for at in each.marks}))
    return versions, log.at_positions(tx, sorted({at for each in made for at in each.messages}))


def requests(tx: Tx) -> list[ForgetRequest]:
    """One for each message that asked, though a rule and the memory model may both have acted on it."""
    found = []
    for _, group in groupby(sorted(decisions(tx), key=lambda pair: pair[1].request), lambda pair: pair[1].request):
        events, made = zip(*group, strict=True)
        versions, messages = covered(tx, made)
        if versions or messages:
            ids = [version.id for version in versions], [message.id for message in messages]
            found.append(ForgetRequest(events[0].id, from_micros(events[0].at), *ids))
    return found
