"""Finds the stored texts from which each line of a past prompt was made."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property

from turnkeeper.context import fitting
from turnkeeper.context.blocks import Section
from turnkeeper.context.entries import Entry
from turnkeeper.context.recipes import Line
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.messages import attachments_of, calls_of, text_of
from turnkeeper.domain.plan import Fidelity, Reason
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import Overview, StateChange, StoredState
from turnkeeper.engine import stale_filter
from turnkeeper.engine.memory import read, sharing
from turnkeeper.engine.prompt.fact_lines import text_for
from turnkeeper.engine.session import summary_cache
from turnkeeper.memory import evidence
from turnkeeper.protocols.parts import placeholder
from turnkeeper.session import state
from turnkeeper.store import conversations, log, memories, summary_items
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow

# The fixed words of labels and headings.
_OURS = (
    *("always heed", "shared with the team", "and not about this user", "no longer true", "now over", "episode"),
    *("from the application", "undated", "newer than the stored facts", "user", "assistant"),
)
_LONGEST_REJOINED = 10_000
_FACTS = Section.PROFILE, Section.MEMORIES, Section.UNCERTAIN
_NOTES = Section.SUMMARY, Section.DIGESTS, Section.HANDOFF, Section.UNVERIFIED


class Sources:
    def __init__(self, tx: Tx, org: str | None, turn: TurnRow) -> None:
        self._tx, self._turn = tx, turn
        self._conversation = conversations.numbered(tx, turn.conversation)
        self._owners = [tx, *sharing.readable(tx, org).values()]

    def of(self, section: Section, line: Line) -> tuple[Fidelity, list[str]]:
        """The texts to search, with "exact" unless the line is known to be gone."""
        status: Fidelity = "exact"
        texts: list[str] = []
        if section is Section.CONTEXT:
            status = "not_stored"
        elif section in _FACTS:
            status, texts = self._fact(line.id)
            texts += [text for other in line.cites for text in self._fact(other)[1]]
        elif section is Section.RECALLED:
            status, texts = self._quote(line.id)
        elif section in _NOTES:
            texts = self._notes.get(line.id, [])
            status = "erased" if "#" in line.id and not texts and not self._event(line.id) else status
        elif section is Section.STATE:
            texts = self._states
        elif section is Section.CONVERSATIONS:
            found = conversations.find(self._tx, line.id)
            overview = self._tx.decode(found[0].overview, Overview) if found and found[0].overview else None
            status = status if found else "erased"
            texts = [f"{overview.title}: {overview.summary}"] if overview else []
        return status, [*dict.fromkeys([*texts, *map(self._tx.redactor.for_model, texts)]), *_OURS]

    def why_missing(self, line: Line) -> Fidelity:
        return next((status for status, _ in map(self._fact, line.cites) if status != "exact"), "unavailable")

    def is_forgotten(self, identity: str, text: str) -> bool:
        """Whether the line says what the user has since asked to have forgotten."""
        tx, sent_at = self._tx, self._turn.opening.now
        event = self._event(identity)
        if (
            event
            and event.role
            and stale_filter.hidden_at(tx, [event.position]).get(event.position) is Reason.FORGOTTEN
        ):
            return True
        later = [each for each in stale_filter.tombstones_of(tx).requested if each.before >= sent_at]
        return stale_filter.says_any(tx, text, event.said_at if event else 0, 0, later)

    def _event(self, identity: str) -> EventRow | None:
        message_id = identity.rpartition("#")[0] or identity
        found = log.with_ids(self._tx, [identity, message_id])
        return found.get(identity) or found.get(message_id)

    def _fact(self, identity: str) -> tuple[Fidelity, list[str]]:
        for tx in self._owners:
            if event := log.with_ids(tx, [identity]).get(identity):
                versions = memories.at_positions(tx, [event.position]) if tx.decode(event.body) else []
                if not versions or not (claim := versions[0].claim).content:
                    tombstone = memories.tombstone_at(tx, event.position)
                    return "forgotten" if tombstone and tombstone.hints else "erased", []
                days = (("since", claim.since), ("until", claim.until), ("on", claim.on))
                # It was replaced on the day, in the user's zone, on which another version was said.
                moments = (from_micros(each.said_at) for each in read.lineage(tx, versions[0]))
                ends = (("since", (moment + timedelta(shift)).date()) for moment in moments for shift in (-1, 0, 1))
                labels = [f"{name} {day}" for name, day in (*days, *ends) if day]
                return "exact", [text_for(claim), claim.quote or "", claim.subject or "", claim.category, *labels]
        return "erased", []

    def _quote(self, identity: str) -> tuple[Fidelity, list[str]]:
        if (event := self._event(identity)) is None:
            return "erased", []
        body, screened = self._tx.decode(event.body), self._tx.text(event)
        speaker = f"{event.role} {' '.join(str(body.get('name') or '').split()).replace(']', ')')}"
        texts = [screened, evidence.without_documents(screened), text_of(body), speaker]
        return "exact", texts + _rejoined(self._tx, screened)

    @cached_property
    def _notes(self) -> dict[str, list[str]]:
        stored = summary_items.open_or_closed(self._tx, self._conversation.number)
        items = (summary_cache.prepared(each).item for each in stored)
        return {item.id: [item.text, item.brief, item.label, *_rejoined(self._tx, item.text)] for item in items}

    @cached_property
    def _states(self) -> list[str]:
        """Every line that the state had up to the turn's end."""
        tx, found, current = self._tx, dict[str, None](), StoredState()
        for _, event in summary_items.attached(tx, self._conversation.number, Kind.STATE, 0, self._turn.reply or 2**62):
            current = state.applied(current, tx.decode(event.body, StateChange))
            found |= dict.fromkeys(text for line in state.lines(current) for text in line)
        return list(found)


def of_a_message(tx: Tx, entry: Entry) -> list[str]:
    """What a stored message may have been reworded with: its own strings, and what Turnkeeper puts in their place."""
    message = entry.original
    ids = [call["id"] for call in calls_of(message)] + [message.get("tool_call_id", "")]
    ours = [
        fitting.REFUSED,
        fitting.UNREAD,
        "text",
        "{}",
        *(placeholder(part)["text"] for part in attachments_of(message)),
    ]
    renamed = [*map(fitting.short_id, ids), *(f"call{number:05}" for number in range(64))]
    return [*ours, *renamed, text_of(message), *_strings(message), *_rejoined(tx, text_of(message))]


def _rejoined(tx: Tx, text: str) -> list[str]:
    """The text as the stale filter leaves it: clause by clause, and without any one clause."""
    if not tx.owner.last_retired_at or len(text) > _LONGEST_REJOINED:
        return []
    clauses = [part.text for part in stale_filter.statement(tx, text, 0).parts]
    return [
        " ".join(clauses),
        *(" ".join(clauses[max(at - 4, 0) : at] + clauses[at + 1 : at + 5]) for at in range(len(clauses))),
    ]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str) and not value.startswith("data:"):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
