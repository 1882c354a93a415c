"""Acts on a request, made in a chat, to forget something. It hides and never deletes, so an edit can undo it."""

from collections.abc import Iterable, Sequence

from turnkeeper.domain.memory import Hidden, Method, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.core.events import speaker_of
from turnkeeper.engine.memory import change_log, exposure, supersede
from turnkeeper.engine.session import stored_state
from turnkeeper.memory import eligibility
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms


def hide(tx: Tx, request: EventRow, facts: Iterable[Version], messages: Iterable[int], *, by_rule: bool) -> None:
    """Hide these facts with their history and sources, these messages, the request, and the replies that saw any."""
    facts = list(facts)
    versions = {
        version.position: version
        for fact in (*facts, *_giving_away(tx, facts))
        if fact.said_at <= request.said_at and fact.claim.method is not Method.APPLICATION
        for version in (memories.versions_of(tx, fact.fact_id) if fact.status is Status.ACTIVE else [fact])
        if version.claim.method is not Method.APPLICATION and version.status not in (Status.HIDDEN, Status.REJECTED)
    }
    cited = (s.position for sources in memories.sources(tx, list(versions)).values() for s in sources if s.is_message)
    positions = sorted({request.position, *messages, *cited})
    tombstones = supersede.tombstones_on_request(tx, list(versions.values()), request.said_at + 1)
    tombstones = dict.fromkeys(each.position for each in supersede.imports_repeating(tx, tombstones)) | tombstones
    replies = exposure.replies_that_saw(tx, list(versions.values()), set(positions))
    change_log.record(tx, Hidden(request.position, Reason.FORGOTTEN, tuple(positions), tombstones, by_rule, *replies))
    conversations.set_overview(tx, log.conversations_of(tx, [*positions, *replies.withheld]), None)
    stored_state.realign_all(tx)


def _giving_away(tx: Tx, facts: Sequence[Version]) -> list[Version]:
    """Other facts from the same messages, and from no other, that share a word with these.

    "Has 9,000 in the biscuit tin" is given away by "Keeps a biscuit tin under the bed". Hiding too much can be undone.
    """
    cited = [
        source.position for sources in memories.sources(tx, [f.position for f in facts]).values() for source in sources
    ]
    words = {term for fact in facts for term in set(terms(fact.claim.content)) - set(terms(fact.claim.subject))}
    siblings = [
        other
        for other in memories.citing(tx, cited)
        if other.status in (Status.ACTIVE, Status.UNCERTAIN) and not eligibility.is_safety(other.claim)
        if not words.isdisjoint(terms(other.claim.content))
    ]
    sources = memories.sources(tx, [other.position for other in siblings])
    return [other for other in siblings if all(source.position in cited for source in sources[other.position])]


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
