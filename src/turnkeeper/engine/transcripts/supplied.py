"""Decides what becomes of the history in a client's transcript. It is not a new statement.

It may be a few-shot example, or an old copy of what has since been corrected, forgotten or erased. So it is stored for
its conversation's window alone, and as said before everything else.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Hidden, Status, Withdrawn
from turnkeeper.domain.messages import Draft, Json
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core.events import is_undated
from turnkeeper.engine.memory import change_log, rederive
from turnkeeper.engine.session.marks import marks_of
from turnkeeper.memory import eligibility
from turnkeeper.session import transcripts
from turnkeeper.store import branches, conversations, hidden, log, memories, reply_hashes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx


class Additions(NamedTuple):
    drafts: list[Draft]
    hidden: Mapping[str, Reason] = {}
    """By id, the drafts that are copies of messages which are forgotten, or which saw something that is gone."""


class Deletions(NamedTuple):
    """Positions of stored messages."""

    new: Sequence[int] = ()
    undone: Sequence[int] = ()


def additions(
    tx: Tx, conversation_id: str, earlier: Sequence[Json], known: int, replaced: Sequence[int], prefix: str
) -> Additions:
    """Drafts for the messages after the first `known`, which take the place of the stored ones at `replaced`."""
    if known == len(earlier):
        return Additions([])
    # After an edit the client sends the rest of the branch again. Those messages keep their dates and their standing.
    originals = log.at_positions(tx, replaced[: len(earlier) - known])
    is_an_edit = [each.role for each in originals] == [each["role"] for each in earlier[known:]]
    marks = {
        at: {
            tx.keyed_hash(mark)
            for mark in (
                transcripts.signature(earlier[at]),
                *transcripts.marks(earlier[at], earlier[at - 1] if at else None, conversation_id),
            )
        }
        for at in range(known, len(earlier))
    }
    erased = reply_hashes.erased(tx, [mark for each in marks.values() for mark in each])
    copies: dict[str, Reason] = {}
    for reason in (Reason.EXPOSED, Reason.FORGOTTEN):
        positions = [at for at, its in stale_filter.hidden_of(tx).items() if its is reason]
        theirs = marks_of(tx, log.at_positions(tx, positions))
        copies |= {f"{prefix}{at:x}": reason for at in marks if not theirs.isdisjoint(marks[at])}
    drafts = [
        _draft(earlier[at], f"{prefix}{at:x}", originals[at - known] if is_an_edit else None)
        for at in marks
        if erased.isdisjoint(marks[at])
    ]
    return Additions(drafts, copies)


def hide_copies(tx: Tx, added: Additions, stored: Sequence[EventRow]) -> None:
    withheld, exposed = (
        tuple(event.position for event in stored if added.hidden.get(event.id) is reason)
        for reason in (Reason.FORGOTTEN, Reason.EXPOSED)
    )
    if withheld or exposed:
        change_log.record(tx, Hidden(0, Reason.FORGOTTEN, (), withheld=withheld, exposed=exposed))
        conversations.keep_private(tx, list(exposed))


def deletions(tx: Tx, conversation: ConversationRow, earlier: Sequence[bytes], last: int) -> Deletions:
    """What the transcript leaves out of the middle of the branch up to `last`, and what it has brought back."""
    limit, already = len(earlier) + transcripts.LONGEST_GAP, stale_filter.hidden_of(tx)
    rows = branches.newest(tx, conversation.number, conversation.preamble, last, limit)[::-1]
    # Nearly always, the transcript is the end of the branch as it stands.
    lines_up = len(rows) >= len(earlier) and transcripts.signature(tx.decode(rows[-len(earlier)][2])) == earlier[0]
    if lines_up and not any(already.get(row[0]) is Reason.DELETED for row in rows):
        return Deletions()
    supplied = sum(is_undated(row[3]) for row in rows)
    found = transcripts.deleted(earlier, [tx.decode(row[2]) for row in rows], supplied)
    before = hidden.deletions(tx)
    return Deletions(
        [rows[at][0] for at, gone in found.items() if gone and rows[at][0] not in before],
        [rows[at][0] for at, gone in found.items() if not gone and rows[at][0] in before],
    )


def delete(tx: Tx, changes: Deletions) -> None:
    """Hide the deleted messages, and the facts that rest on them alone. It is undone if the client brings them back.

    Safety facts stay, since the first trim of a client that keeps the opening looks just like a deletion.
    """
    before = hidden.deletions(tx)
    undone = {before[position] for position in changes.undone if position in before}
    for decision in sorted(undone):
        change_log.record(tx, Withdrawn(decision))
    if undone:
        change_log.rebuild(tx)
        rederive.follow_branch(tx, [], changes.undone)
    positions = {*changes.new, *(at for at, decision in before.items() if decision in undone)} - set(changes.undone)
    if positions:
        cited = [
            each
            for each in memories.citing(tx, sorted(positions))
            if not (each.claim.vouched or eligibility.is_safety(each.claim))
        ]
        sources, gone = memories.sources(tx, [each.position for each in cited]), positions | hidden.deletions(tx).keys()
        facts = [
            each.position
            for each in cited
            if each.status in (Status.ACTIVE, Status.UNCERTAIN, Status.SUPERSEDED)
            if all(source.position in gone or not source.live for source in sources[each.position])
        ]
        change_log.record(tx, Hidden(0, Reason.DELETED, tuple(sorted(positions)), dict.fromkeys(facts)))
        conversations.set_overview(tx, log.conversations_of(tx, sorted(positions)), None)


def _draft(body: Json, identity: str, original: EventRow | None) -> Draft:
    if original is None or is_undated(original.said_at):
        return Draft(body, identity, imported=True, undated=True, feeds=False)
    feeds = original.recall_scope is not None
    return Draft(body, identity, from_micros(original.said_at), bool(original.imported), feeds=feeds)
