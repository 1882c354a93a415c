"""Applies the marks of corrected and forgotten facts to messages on their way into a prompt."""

from collections.abc import Mapping, Sequence

from turnkeeper.context.entries import Entry
from turnkeeper.domain.languages import korean
from turnkeeper.domain.memo import Memo
from turnkeeper.domain.memory import Hidden, Mark
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.session import Note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import marks, wording
from turnkeeper.memory.marks import Marks, Part, Statement, Words
from turnkeeper.recall.terms import sentences
from turnkeeper.store import branches, hidden, log, memories, notes
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

# 25일 is one value, not a value and a subject.
_COUNTERS = frozenset(korean.COUNTERS)
_MOST_MARKS = 50_000
_marks: Memo[tuple[object, Marks]] = Memo(_MOST_MARKS)
_hidden: Memo[tuple[object, dict[int, Reason]]] = Memo(20 * _MOST_MARKS)
_verdicts: Memo[tuple[str, Reason | None]] = Memo(4_000_000)


def words_of(tx: Tx, text: str) -> Words:
    words = set(wording.meaning(text))
    return frozenset(map(tx.digest, words - _COUNTERS if any(map(str.isdigit, words)) else words))


def statement(
    runtime: Runtime, tx: Tx, text: str, said: int, position: int = 0, role: str | None = "user"
) -> Statement:
    key = tx.owner.secret, text
    found = runtime.clauses.get(key) or runtime.clauses.put(key, _clauses(tx, text), len(text) + 100)
    return Statement(position, said, *found, echo=role != "user")


def restates(tx: Tx, text: str, mark: Mark) -> bool:
    """Whether a memory says little more than the fact that `mark` retires."""
    words, parts = _clauses(tx, text)
    return len(words - mark.terms) <= 2 and bool(marks.stale_parts(Statement(0, 0, words, parts), mark))


def _clauses(tx: Tx, text: str) -> tuple[Words, list[Part]]:
    parts = [
        Part(clause, words_of(tx, clause), frozenset(map(tx.digest, people)))
        for sentence in sentences(text)
        for clause, people in wording.about_whom(sentence[0])
    ]
    return frozenset().union(*(part.words for part in parts)), parts


def marks_of(tx: Tx) -> Marks:
    key, version = tx.identity.key, (tx.hashing, tx.owner.marked)
    if (kept := _marks.get(key)) is None or kept[0] != version:
        found = Marks(memories.marks(tx) if tx.owner.retired else [])
        kept = _marks.put(key, (version, found), min(1 + len(found.marked), _MOST_MARKS // 2))
    return kept[1]


def hidden_of(tx: Tx) -> Mapping[int, Reason]:
    """By position, the messages that a later one has hidden."""
    if not tx.owner.retired:
        return {}
    key, version = tx.identity.key, (tx.hashing, tx.owner.marked)
    if (kept := _hidden.get(key)) is None or kept[0] != version:
        found = hidden.messages(tx)
        kept = _hidden.put(key, (version, found), min(1 + len(found), _MOST_MARKS))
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


def without_hidden_facts(runtime: Runtime, tx: Tx, text: str, said: int, position: int, role: str | None) -> str:
    """A message's text without the clauses that repeat a fact which the user later asked to have forgotten."""
    each = statement(runtime, tx, text, said, position, role)
    # A mark has a slot for as long as its fact is hidden and not erased.
    against = [mark for slot, mark in marks_of(tx).against(each) if slot and mark.reason is Reason.FORGOTTEN]
    return _fresh(each, text, [mark for mark in against if said < mark.before])[0]


def unforgotten(
    runtime: Runtime, tx: Tx, messages: Sequence[EventRow], but_for: Sequence[tuple[EventRow, Hidden]]
) -> list[str]:
    """Each message's text without what is forgotten, were it not for some decisions. What was corrected stays."""
    texts = [tx.text(message.body) for message in messages]
    if not tx.owner.retired:
        return texts
    gone = hidden_among(tx, messages, hidden.messages(tx, [event.position for event, _ in but_for]))
    spared = [mark for _, decision in but_for for mark in decision.marks.values()]
    results = []
    for message, text in zip(messages, texts, strict=True):
        each = statement(runtime, tx, text, message.said, message.position, message.role)
        against = [m for _, m in marks_of(tx).against(each) if m.reason is Reason.FORGOTTEN and m not in spared]
        results.append("" if gone.get(message.position) is Reason.FORGOTTEN else _fresh(each, text, against)[0])
    return results


def quotable(
    runtime: Runtime, tx: Tx, messages: Sequence[EventRow], texts: Sequence[str]
) -> list[tuple[str, Reason | None]]:
    """Each text without its stale clauses, and the reason if it lost any."""
    reversals = notes.reversals(tx, [m.conversation or 0 for m in messages]) if tx.owner.reversed and messages else []
    if not tx.owner.retired and not reversals:
        return [(text, None) for text in texts]
    known, suspects = marks_of(tx), []
    for message, text in zip(messages, texts, strict=True):
        each = statement(runtime, tx, text, message.said, message.position, message.role)
        # A decision is taken back only where it was made.
        reversed_here = (mark for where, mark in reversals if where == message.conversation)
        against = [
            mark for mark in reversed_here if each.position in mark.sources or not mark.value.isdisjoint(each.words)
        ]
        suspects.append((each, [mark for _, mark in known.against(each)] + against))
    echoes = [m for m, (_, against) in zip(messages, suspects, strict=True) if against and m.role == "assistant"]
    asked = log.before(tx, echoes) if echoes else {}
    results: list[tuple[str, Reason | None]] = []
    gone = hidden_among(tx, messages, hidden_of(tx))
    for (each, against), text in zip(suspects, texts, strict=True):
        if each.position in gone:
            results.append(("", gone[each.position]))
            continue
        if question := asked.get(each.position):
            each = each._replace(asked=statement(runtime, tx, tx.text(question.body), question.said, question.position))
        results.append(_fresh(each, text, against))
    return results


def noted(runtime: Runtime, tx: Tx, found: Sequence[Note]) -> list[tuple[str, Reason | None]]:
    """Like `quotable`, for notes. The same ones are asked about turn after turn."""
    if not tx.owner.retired:
        return [(note.text, None) for note in found]
    results: list[tuple[str, Reason | None]] = []
    gone = hidden_at(tx, [note.position for note in found if not note.sender])
    for note in found:
        if not note.sender and note.position in gone:
            results.append(("", gone[note.position]))
            continue
        key = tx.owner.marked, note.text, note.said, note.id
        if (result := _verdicts.get(key)) is None:
            each = statement(runtime, tx, note.text, note.said, 0 if note.sender else note.position, note.evidence)
            # A note is only part of its message, so being cited is not enough.
            against = [mark for _, mark in marks_of(tx).against(each, cited=False)]
            result = _verdicts.put(key, _fresh(each, note.text, against), len(note.text) + 200)
        results.append(result)
    return results


def _fresh(each: Statement, text: str, against: Sequence[Mark]) -> tuple[str, Reason | None]:
    stale = {number: mark.reason for mark in against for number in marks.stale_parts(each, mark)}
    fresh = (part.text for number, part in enumerate(each.parts) if number not in stale)
    return (" ".join(fresh), stale[min(stale)]) if stale else (text, None)


def corrected_history(runtime: Runtime, tx: Tx, history: Sequence[Entry]) -> dict[int, set[int]]:
    """For each corrected fact's slot, the positions in `history` that still state an old value."""
    if not tx.owner.retired or tx.owner.retired < (
        since := min((entry.said for entry in history), default=branches.END)
    ):
        return {}
    known, asked = marks_of(tx), None
    stale: dict[int, set[int]] = {}
    for entry in history:
        each = statement(runtime, tx, text_of(entry.message), entry.said, entry.position, entry.role)
        asked, each = (each, each) if entry.role == "user" else (asked, each._replace(asked=asked))
        for slot, mark in known.against(each):
            if mark.reason is Reason.SUPERSEDED and mark.before >= since and marks.stale_parts(each, mark):
                stale.setdefault(slot, set()).add(entry.position)
    return dict(sorted(stale.items()))
