"""Uses tombstones to keep corrected and forgotten facts out of the messages that go into a prompt."""

from collections.abc import Mapping, Sequence, Set

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.memory import Hidden, Tombstone
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.session import StoredItem
from turnkeeper.memory import tombstones
from turnkeeper.memory.tombstones import Part, Statement, Tombstones, Words
from turnkeeper.store import hidden, log, memories, summary_items
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text import korean, wording
from turnkeeper.text.terms import sentences

# Korean counter words are ignored beside a number, so that 25일 ("the 25th") is one value, not a value and a subject.
_COUNTERS = frozenset(korean.COUNTERS)
_UNREAD = Reason.FORGOTTEN, Reason.EXPOSED, Reason.DELETED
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
    if len(text) > pacing.LONG_TEXT:
        found = _clauses_of_a_long_text(tx, text, tombstones_of(tx).values)
    else:
        found = _parsed.get(owner, key) or _parsed.put(owner, key, _clauses(tx, text), len(text) + 100)
    return Statement(position, said_at, *found, echo=role != "user")


def restates(tx: Tx, text: str, tombstone: Tombstone) -> bool:
    """Whether a memory's text says little more than the fact that `tombstone` stands for."""
    words, parts = _clauses(tx, text)
    return len(words - tombstone.terms) <= 2 and bool(tombstones.stale_parts(Statement(0, 0, words, parts), tombstone))


def says_any(tx: Tx, text: str, said_at: int, position: int, against: Sequence[Tombstone]) -> bool:
    """Whether the text states the fact of any of these tombstones, which need not be stored yet."""
    wanted = frozenset().union(*(tombstone.value for tombstone in against))
    if not against or any(position in tombstone.sources for tombstone in against):
        return bool(against)
    each = Statement(position, said_at, *_clauses_of_a_long_text(tx, text, wanted))
    return any(tombstones.stale_parts(each, tombstone) for tombstone in against)


def _clauses_of_a_long_text(tx: Tx, text: str, wanted: Set[int]) -> tuple[Words, list[Part]]:
    """Only the pieces that have a `wanted` word are worth cutting into clauses."""
    parts: list[Part] = []
    known: set[int] = set()
    for piece in pacing.pieces(text):
        words = words_of(tx, piece)
        parts += [Part(piece, words, frozenset())] if words.isdisjoint(wanted) else _clauses(tx, piece)[1]
        known |= words
    return frozenset(known), parts


def _clauses(tx: Tx, text: str) -> tuple[Words, list[Part]]:
    parts = [
        Part(clause, words_of(tx, clause), frozenset(map(tx.keyed_hash, people)))
        for sentence in sentences(text)
        for clause, people in wording.about_whom(sentence[0])
    ]
    return frozenset().union(*(part.words for part in parts)), parts


def tombstones_of(tx: Tx) -> Tombstones:
    owner, version = tx.identity.key, (tx.hash_key, tx.owner.tombstones_version)
    if (cached := _tombstones.get(owner, None)) is None or cached[0] != version:
        found = Tombstones(memories.all_tombstones(tx) if tx.owner.last_retired_at else [])
        cached = _tombstones.put(owner, None, (version, found), min(1 + len(found.all), _MOST_TOMBSTONES // 2))
    return cached[1]


def hidden_of(tx: Tx) -> Mapping[int, Reason]:
    """By position, why each message is hidden: a later one asked to forget it, or made it out of date."""
    if not tx.owner.last_retired_at:
        return {}
    owner, version = tx.identity.key, (tx.hash_key, tx.owner.tombstones_version)
    if (cached := _hidden.get(owner, None)) is None or cached[0] != version:
        found = hidden.messages(tx)
        cached = _hidden.put(owner, None, (version, found), min(1 + len(found), _MOST_TOMBSTONES))
    return cached[1]


def why_hidden(known: Mapping[int, Reason], position: int, question: int) -> Reason | None:
    """`question` is the position of the message that this one answers, or 0. A reply is hidden with that message."""
    inherited = None if known.get(question) is Reason.DELETED else known.get(question)
    return max(known.get(position), inherited, known.get(-question), key=hidden.strength)


def hidden_among(tx: Tx, messages: Sequence[EventRow], known: Mapping[int, Reason]) -> dict[int, Reason]:
    """By position, why each of these messages is hidden."""
    replies = [message for message in messages if message.role != "user"] if known else []
    questions = {at: each.position for at, each in log.preceding_user_messages(tx, replies).items()} if replies else {}
    found = ((each.position, why_hidden(known, each.position, questions.get(each.position, 0))) for each in messages)
    return {position: reason for position, reason in found if reason}


def hidden_at(tx: Tx, positions: Sequence[int]) -> dict[int, Reason]:
    """The messages, among these, that are hidden even from their own conversation."""
    known = hidden_of(tx)
    found = hidden_among(tx, log.at_positions(tx, sorted(set(positions))), known) if known else {}
    return {position: reason for position, reason in found.items() if reason is not Reason.EXPOSED}


def without_hidden_facts(tx: Tx, text: str, said_at: int, position: int, role: str | None) -> str:
    """A message's text without the clauses that repeat a fact which the user later asked to have forgotten."""
    each = statement(tx, text, said_at, position, role)
    against = [one for _, one in tombstones_of(tx).against(each) if one.hints and said_at < one.before]
    return _drop_stale(each, text, against)[0]


def for_the_memory_model(tx: Tx, messages: Sequence[EventRow], but_for: Sequence[tuple[EventRow, Hidden]]) -> list[str]:
    """Each message's text without what the user asked to forget. Corrected statements stay.

    The decisions in `but_for` are ignored, so that the memory model can review what they hid.
    """
    texts = [tx.text(message) for message in messages]
    if not tx.owner.last_retired_at:
        return texts
    gone = hidden_among(
        tx, messages, hidden.messages(tx, [event.position for event, _ in but_for]) if but_for else hidden_of(tx)
    )
    spared = [tombstone for _, decision in but_for for tombstone in decision.tombstones.values()]
    results = []
    for message, text in zip(messages, texts, strict=True):
        each = statement(tx, text, message.said_at, message.position, message.role)
        against = [
            tombstone
            for _, tombstone in tombstones_of(tx).against(each)
            if tombstone.reason is Reason.FORGOTTEN and tombstone not in spared
        ]
        results.append("" if gone.get(message.position) in _UNREAD else _drop_stale(each, text, against)[0])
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
        # Reversing a decision affects only the conversation in which it was made.
        reversed_here = (tombstone for where, tombstone in reversals if where == message.conversation)
        against = [
            tombstone
            for tombstone in reversed_here
            if each.position in tombstone.sources or not tombstone.value.isdisjoint(each.words)
        ]
        suspects.append((each, [tombstone for _, tombstone in known.against(each)] + against))
    replies = [m for m, (_, against) in zip(messages, suspects, strict=True) if against and m.role == "assistant"]
    questions = log.preceding_user_messages(tx, replies) if replies else {}
    results: list[tuple[str, Reason | None]] = []
    gone = hidden_among(tx, messages, hidden_of(tx))
    for (each, against), text in zip(suspects, texts, strict=True):
        if each.position in gone:
            results.append(("", gone[each.position]))
            continue
        if question := questions.get(each.position):
            each = each._replace(asked=statement(tx, tx.text(question), question.said_at, question.position))
        results.append(_drop_stale(each, text, against))
    return results


def fresh_items(tx: Tx, found: Sequence[StoredItem]) -> list[tuple[str, Reason | None]]:
    """Like `quotable`, for summary items. Results are cached, because every turn checks the same items."""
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
            # A summary item is only part of its message, so a tombstone that cites the message need not apply to it.
            against = [tombstone for _, tombstone in tombstones_of(tx).against(each, cited=False)]
            result = _verdicts.put(tx.identity.key, key, _drop_stale(each, item.text, against), len(item.text) + 200)
        results.append(result)
    return results


def _drop_stale(each: Statement, text: str, against: Sequence[Tombstone]) -> tuple[str, Reason | None]:
    stale = {number: tombstone.reason for tombstone in against for number in tombstones.stale_parts(each, tombstone)}
    fresh = (part.text for number, part in enumerate(each.parts) if number not in stale)
    return (" ".join(fresh), stale[min(stale)]) if stale else (text, None)
