"""Applies the marks of corrected and forgotten facts to messages on their way into a prompt."""

from collections.abc import Sequence

from turnkeeper.context.entries import Entry
from turnkeeper.domain.languages import korean
from turnkeeper.domain.memo import Memo
from turnkeeper.domain.memory import Mark
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.session import Note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import marks, wording
from turnkeeper.memory.marks import Marks, Part, Statement, Words
from turnkeeper.recall.terms import sentences
from turnkeeper.store import branches, log, memories, notes
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

# 25일 is one value, not a value and a subject.
_COUNTERS = frozenset(korean.COUNTERS)
_MOST_MARKS = 50_000
_marks: Memo[tuple[object, Marks]] = Memo(_MOST_MARKS)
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
    results = []
    for (each, against), text in zip(suspects, texts, strict=True):
        if question := asked.get(each.position):
            each = each._replace(asked=statement(runtime, tx, tx.text(question.body), question.said, question.position))
        results.append(_fresh(each, text, against))
    return results


def noted(runtime: Runtime, tx: Tx, found: Sequence[Note]) -> list[tuple[str, Reason | None]]:
    """Like `quotable`, for notes. The same ones are asked about turn after turn."""
    if not tx.owner.retired:
        return [(note.text, None) for note in found]
    results = []
    for note in found:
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
