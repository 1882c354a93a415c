"""Applies the marks of corrected and forgotten facts to messages on their way into a prompt."""

from collections.abc import Sequence

from turnkeeper.context.entries import Entry
from turnkeeper.domain.languages import korean
from turnkeeper.domain.memory import Mark
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.session import Note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import marks, wording
from turnkeeper.memory.marks import Part, Statement, Words
from turnkeeper.recall.terms import sentences
from turnkeeper.store import branches, log, memories, notes
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

# 25일 is one value, not a value and a subject.
_COUNTERS = frozenset(korean.COUNTERS)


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


def marks_against(tx: Tx, statements: Sequence[Statement]) -> list[memories.Marked]:
    if not tx.owner.retired or not statements:
        return []
    words = frozenset().union(*(each.words for each in statements))
    return memories.marks(tx, since=branches.END, terms=words, sources=[each.position for each in statements])


def quotable(
    runtime: Runtime, tx: Tx, messages: Sequence[EventRow], texts: Sequence[str]
) -> list[tuple[str, Reason | None]]:
    """Each text without its stale clauses, and the reason if it lost any."""
    reversals = notes.reversals(tx, [m.conversation or 0 for m in messages]) if tx.owner.reversed and messages else []
    if not tx.owner.retired and not reversals:
        return [(text, None) for text in texts]
    statements = [statement(runtime, tx, t, m.said, m.position, m.role) for m, t in zip(messages, texts, strict=True)]
    found = [mark for _, mark in marks_against(tx, statements)]
    asked = (
        log.before(tx, [message for message in messages if message.role == "assistant"]) if found or reversals else {}
    )
    results: list[tuple[str, Reason | None]] = []
    for each, text, message in zip(statements, texts, messages, strict=True):
        if question := asked.get(each.position):
            its_text = tx.text(question.body)
            each = each._replace(asked=statement(runtime, tx, its_text, question.said, question.position))
        # A decision is taken back only where it was made.
        results.append(_fresh(each, text, found + [mark for where, mark in reversals if where == message.conversation]))
    return results


def noted(runtime: Runtime, tx: Tx, found: Sequence[Note]) -> list[tuple[str, Reason | None]]:
    """Like `quotable`, for notes."""
    if not tx.owner.retired:
        return [(note.text, None) for note in found]
    statements = [statement(runtime, tx, n.text, n.said, 0 if n.sender else n.position, n.evidence) for n in found]
    against = [mark for _, mark in marks_against(tx, statements)]
    # A note is only part of its message, so being cited is not enough.
    return [
        _fresh(each, note.text, [mark for mark in against if not mark.value.isdisjoint(each.words)])
        for each, note in zip(statements, found, strict=True)
    ]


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
    holding: dict[int, list[Statement]] = {}
    by_position: dict[int, Statement] = {}
    asked = None
    for entry in history:
        each = statement(runtime, tx, text_of(entry.message), entry.said, entry.position, entry.role)
        asked, each = (each, each) if entry.role == "user" else (asked, each._replace(asked=asked))
        by_position[entry.position] = each
        for word in each.words:
            holding.setdefault(word, []).append(each)
    stale: dict[int, set[int]] = {}
    for slot, mark in memories.marks(tx, since=since, terms=(), sources=()):
        if mark.reason is Reason.SUPERSEDED:
            suspects = [each for word in mark.value for each in holding.get(word, ())]
            suspects += [by_position[source] for source in mark.sources if source in by_position]
            if held := {each.position for each in suspects if marks.stale_parts(each, mark)}:
                stale.setdefault(slot, set()).update(held)
    return stale
