"""Applies the marks of corrected and forgotten facts to messages on their way into a prompt."""

from collections.abc import Sequence

from turnkeeper.context.entries import Entry
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import marks
from turnkeeper.memory.marks import Statement, Words
from turnkeeper.memory.wording import meaning
from turnkeeper.recall.terms import sentences
from turnkeeper.store import branches, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx


def words_of(runtime: Runtime, tx: Tx, text: str) -> Words:
    key = tx.owner.secret, text
    found = runtime.words.get(key)
    return (
        runtime.words.put(key, frozenset(map(tx.digest, set(meaning(text)))), len(text) + 100)
        if found is None
        else found
    )


def marks_against(tx: Tx, statements: Sequence[Statement]) -> list[memories.Marked]:
    if not tx.owner.retired or not statements:
        return []
    words = frozenset().union(*(statement.words for statement in statements))
    return memories.marks(tx, since=branches.END, terms=words, sources=[s.position for s in statements])


def quotable(
    runtime: Runtime, tx: Tx, messages: Sequence[EventRow], texts: Sequence[str]
) -> list[tuple[str, Reason | None]]:
    """Each text without its stale sentences, and the reason if it lost any."""
    if not tx.owner.retired:
        return [(text, None) for text in texts]
    statements = [Statement(m.position, m.said, words_of(runtime, tx, t)) for m, t in zip(messages, texts, strict=True)]
    found = [mark for _, mark in marks_against(tx, statements)]
    asked = log.before(tx, [message for message in messages if message.role == "assistant"]) if found else {}
    results: list[tuple[str, Reason | None]] = []
    for statement, text in zip(statements, texts, strict=True):
        if question := asked.get(statement.position):
            words = words_of(runtime, tx, text_of(tx.decode(question.body)))
            statement = statement._replace(asked=Statement(question.position, question.said, words))
        if against := [mark for mark in found if marks.is_stale(statement, mark)]:
            parts = [sentence[0] for sentence in sentences(text)]
            fresh = marks.fresh_sentences([words_of(runtime, tx, part) for part in parts], against)
            results.append((" ".join(parts[number] for number in fresh), against[0].reason))
        else:
            results.append((text, None))
    return results


def corrected_history(runtime: Runtime, tx: Tx, history: Sequence[Entry]) -> dict[int, set[int]]:
    """For each corrected fact's slot, the positions in `history` that still state an old value."""
    if not history or tx.owner.retired < history[0].position:
        return {}
    statements: list[Statement] = []
    asked = None
    for entry in history:
        words = words_of(runtime, tx, text_of(entry.message))
        statements.append(Statement(entry.position, entry.said, words, None if entry.role == "user" else asked))
        asked = statements[-1] if entry.role == "user" else asked
    words = frozenset().union(*(statement.words for statement in statements))
    positions = {statement.position for statement in statements}
    stale: dict[int, set[int]] = {}
    for slot, mark in memories.marks(tx, since=history[0].position, terms=(), sources=()):
        if mark.reason is not Reason.SUPERSEDED or (
            words.isdisjoint(mark.value) and positions.isdisjoint(mark.sources)
        ):
            continue
        if held := {statement.position for statement in statements if marks.is_stale(statement, mark)}:
            stale.setdefault(slot, set()).update(held)
    return stale
