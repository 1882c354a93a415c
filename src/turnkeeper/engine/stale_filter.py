"""Applies the marks of corrected and forgotten facts to messages on their way into a prompt."""

from collections.abc import Mapping, Sequence

from turnkeeper.context.entries import Entry
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.memory import Hidden, Tombstone
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.session import StoredItem
from turnkeeper.memory import tombstones
from turnkeeper.memory.tombstones import Part, Statement, Tombstones, Words
from turnkeeper.store import branches, hidden, log, memories, summary_items
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text import korean, wording
from turnkeeper.text.terms import sentences

# 25일 is one value, not a value and a subject.
_COUNTERS = frozenset(korean.COUNTERS)
_MOST_TOMBSTONES = 50_000
_tombstones: OwnerCache[tuple[object, Tombstones]] = OwnerCache(_MOST_TOMBSTONES)
_hidden: OwnerCache[tuple[object, dict[int, Reason]]] = OwnerCache(20 * _MOST_TOMBSTONES)
_parsed: OwnerCache[tuple[Words, list[Part]]] = OwnerCache(2_000_000)
_verdicts: OwnerCache[tuple[str, Reason | None]] = OwnerCache(4_000_000)


def words_of(tx: Tx, text: str) -> Words:
    words = set(wording.content_stems(text))
    return frozenset(map(tx.keyed_hash, words - _COUNTERS if any(map(str.isdigit, words)) else words))


def statement(tx: Tx, text: str, said_at: int, position: int = 0, role: str | None = "user") -> Statement:
    owner, key = tx.identity.key, (tx.owner.secret, text)
    found = _parsed.get(owner, key) or _parsed.put(owner, key, _clauses(tx, text), len(text) + 100)
    return Statement(position, said_at, *found, echo=role != "user")


def restates(tx: Tx, text: str, tombstone: Tombstone) -> bool:
    """Whether a memory says little more than the fact that `mark` retires."""
    words, parts = _clauses(tx, text)
    return len(words - tombstone.terms) <= 2 and bool(tombstones.stale_parts(Statement(0, 0, words, parts), tombstone))


def _clauses(tx: Tx, text: str) -> tuple[Words, list[Part]]:
    parts = [
        Part(clause, words_of(tx, clause), frozenset(map(tx.keyed_hash, people)))
        for sentence in sentences(text)
        for clause, people in wording.about_whom(sentence[0])
    ]
    return frozenset().union(*(part.words for part in parts)), parts


def tombstones_of(tx: Tx) -> Tombstones:
    owner, version = tx.identity.key, (tx.hashing, tx.owner.tombstones_version)
    if (kept := _tombstones.get(owner, None)) is None or kept[0] != version:
        found = Tombstones(memories.all_tombstones(tx) if tx.owner.last_retired_at else [])
        kept = _tombstones.put(owner, None, (version, found), min(1 + len(found.marked), _MOST_TOMBSTONES // 2))
    return kept[1]


def hidden_of(tx: Tx) -> Mapping[int, Reason]:
    """By position, the messages that a later one has hidden."""
    if not tx.owner.last_retired_at:
        return {}
    owner, version = tx.identity.key, (tx.hashing, tx.owner.tombstones_version)
    if (kept := _hidden.get(owner, None)) is None or kept[0] != version:
        found = hidden.messages(tx)
        kept = _hidden.put(owner, None, (version, found), min(1 + len(found), _MOST_TOMBSTONES))
    return kept[1]


def hidden_among(tx: Tx, messages: Sequence[EventRow], known: Mapping[int, Reason]) -> dict[int, Reason]:
    """A reply is hidden with the message that it answers."""
    replies = [message for message in messages if message.role != "user"] if known else []
    asked = log.before(tx, replies) if replies else {}
    found = {at: known[question.position] for at, question in asked.items() if question.position in known}
    return found | {message.position: known[message.position] for message in messages if message.position in known}


def hidden_at(tx: Tx, positions: Sequence[int]) -> dict[int, Reason]:
    known = hidden_of(tx)
    return hidden_among(tx, log.at_positions(tx, sorted(set(positions))), known) if known else {}


def without_hidden_facts(tx: Tx, text: str, said_at: int, position: int, role: str | None) -> str:
    """A message's text without the clauses that repeat a fact which the user later asked to have forgotten."""
    each = statement(tx, text, said_at, position, role)
    # A mark has a slot for as long as its fact is hidden and not erased.
    against = [
        tombstone
        for fact_id, tombstone in tombstones_of(tx).against(each)
        if fact_id and tombstone.reason is Reason.FORGOTTEN
    ]
    return _fresh(each, text, [tombstone for tombstone in against if said_at < tombstone.before])[0]


def unforgotten(tx: Tx, messages: Sequence[EventRow], but_for: Sequence[tuple[EventRow, Hidden]]) -> list[str]:
    """Each message's text without what is forgotten, were it not for some decisions. What was corrected stays."""
    texts = [tx.text(message.body) for message in messages]
    if not tx.owner.last_retired_at:
        return texts
    gone = hidden_among(tx, messages, hidden.messages(tx, [event.position for event, _ in but_for]))
    spared = [tombstone for _, decision in but_for for tombstone in decision.tombstones.values()]
    results = []
    for message, text in zip(messages, texts, strict=True):
        each = statement(tx, text, message.said_at, message.position, message.role)
        against = [m for _, m in tombstones_of(tx).against(each) if m.reason is Reason.FORGOTTEN and m not in spared]
        results.append("" if gone.get(message.position) is Reason.FORGOTTEN else _fresh(each, text, against)[0])
    return results


def quotable(tx: Tx, messages: Sequence[EventRow], texts: Sequence[str]) -> list[tuple[str, Reason | None]]:
    """Each text without its stale clauses, and the reason if it lost any."""
    reversals = (
        summary_items.reversals(tx, [m.conversation or 0 for m in messages])
        if tx.owner.has_reversals and messages
        else []
    )
    if not tx.owner.last_retired_at and not reversals:
        return [(text, None) for text in texts]
    known, suspects = tombstones_of(tx), []
    for message, text in zip(messages, texts, strict=True):
        each = statement(tx, text, message.said_at, message.position, message.role)
        # A decision is taken back only where it was made.
        reversed_here = (tombstone for where, tombstone in reversals if where == message.conversation)
        against = [
            tombstone
            for tombstone in reversed_here
            if each.position in tombstone.sources or not tombstone.value.isdisjoint(each.words)
        ]
        suspects.append((each, [tombstone for _, tombstone in known.against(each)] + against))
    echoes = [m for m, (_, against) in zip(messages, suspects, strict=True) if against and m.role == "assistant"]
    asked = log.before(tx, echoes) if echoes else {}
    results: list[tuple[str, Reason | None]] = []
    gone = hidden_among(tx, messages, hidden_of(tx))
    for (each, against), text in zip(suspects, texts, strict=True):
        if each.position in gone:
            results.append(("", gone[each.position]))
            continue
        if question := asked.get(each.position):
            each = each._replace(asked=statement(tx, tx.text(question.body), question.said_at, question.position))
        results.append(_fresh(each, text, against))
    return results


def fresh_items(tx: Tx, found: Sequence[StoredItem]) -> list[tuple[str, Reason | None]]:
    """Like `quotable`, for notes. The same ones are asked about turn after turn."""
    if not tx.owner.last_retired_at:
        return [(item.text, None) for item in found]
    results: list[tuple[str, Reason | None]] = []
    gone = hidden_at(tx, [item.position for item in found if not item.sender])
    for item in found:
        if not item.sender and item.position in gone:
            results.append(("", gone[item.position]))
            continue
        key = tx.owner.tombstones_version, item.text, item.said_at, item.id
        if (result := _verdicts.get(tx.identity.key, key)) is None:
            each = statement(tx, item.text, item.said_at, 0 if item.sender else item.position, item.evidence)
            # A note is only part of its message, so being cited is not enough.
            against = [tombstone for _, tombstone in tombstones_of(tx).against(each, cited=False)]
            result = _verdicts.put(tx.identity.key, key, _fresh(each, item.text, against), len(item.text) + 200)
        results.append(result)
    return results


def _fresh(each: Statement, text: str, against: Sequence[Tombstone]) -> tuple[str, Reason | None]:
    stale = {number: tombstone.reason for tombstone in against for number in tombstones.stale_parts(each, tombstone)}
    fresh = (part.text for number, part in enumerate(each.parts) if number not in stale)
    return (" ".join(fresh), stale[min(stale)]) if stale else (text, None)


def corrected_history(tx: Tx, history: Sequence[Entry]) -> dict[int, set[int]]:
    """For each corrected fact's slot, the positions in `history` that still state an old value."""
    if not tx.owner.last_retired_at or tx.owner.last_retired_at < (
        since := min((entry.said_at for entry in history), default=branches.END)
    ):
        return {}
    known, asked = tombstones_of(tx), None
    stale: dict[int, set[int]] = {}
    for entry in history:
        each = statement(tx, text_of(entry.message), entry.said_at, entry.position, entry.role)
        asked, each = (each, each) if entry.role == "user" else (asked, each._replace(asked=asked))
        for fact_id, tombstone in known.against(each):
            if (
                tombstone.reason is Reason.SUPERSEDED
                and tombstone.before >= since
                and tombstones.stale_parts(each, tombstone)
            ):
                stale.setdefault(fact_id, set()).add(entry.position)
    return dict(sorted(stale.items()))
