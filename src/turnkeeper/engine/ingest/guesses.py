"""Has the verifier review the rules' guesses: the facts and decisions to forget that they took from a batch.

The review is applied before the memory model's operations.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.memory import Hidden, Status, Withdrawn
from turnkeeper.engine.ingest.known_facts import Known, fact_text
from turnkeeper.engine.memory import change_log, write
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.session import stored_state
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.store import log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text import wording


class Guess(NamedTuple):
    check: Check
    made: Version | tuple[EventRow, Hidden]
    """A fact, or a decision to forget."""


def reworded_by(known: Known, source: EventRow, quote: str, text: str) -> Iterator[Version]:
    """The rules' facts that come from the same quote as the model's `text`, and share a word with it."""
    for fact in known.facts.values():
        content = fact.claim.content
        if fact.position in known.guesses and source.id in fact.claim.source_ids:
            same_words = quote.rstrip(".!") in content or content in quote
            if same_words and not set(wording.content_stems(text)).isdisjoint(wording.content_stems(content)):
                yield fact


def to_review(tx: Tx, shown: Shown, known: Known, decisions: Sequence[tuple[EventRow, Hidden]]) -> list[Guess]:
    names = {key: name for name, event in shown.events.items() for key in (event.position, event.id)}
    found = [Guess(Check("forget", names[pair[1].request]), pair) for pair in decisions if pair[1].request in names]
    for fact in known.facts.values():
        if fact.position in known.guesses and (name := names.get(fact.claim.source_ids[0])):
            old = tuple(map(fact_text, memories.predecessors(tx, fact.fact_id, 1)))
            found.append(Guess(Check("fact", name, text=fact_text(fact), old=old), fact))
    return found


def settle(tx: Tx, guess: Guess, verdict: Verdict) -> Version | None:
    """Confirm or undo a guess, and return its fact if that still stands.

    A true fact that wrongly replaced another is stored again as a separate fact, so that both are active.
    """
    if isinstance(guess.made, tuple):
        decision, hidden = guess.made
        if verdict is Verdict.NO:
            change_log.record(tx, Withdrawn(decision.position))
            change_log.rebuild(tx)
            stored_state.realign_all(tx)
        else:
            change_log.record(tx, replace(hidden, tombstones={}, by_rule=False))
        return None
    fact = guess.made
    if verdict is Verdict.YES or verdict is Verdict.UNSURE or (verdict is Verdict.BOTH and not guess.check.old):
        return fact
    change_log.record(tx, Withdrawn(fact.position))
    if verdict is Verdict.NO:
        return None
    sources = list(log.with_ids(tx, fact.claim.source_ids, live=True).values())
    apart = replace(fact.claim, key=None, found_by="", corrects=())
    return write.store(tx, apart, sources, fact.said_at, tx.keyed_hash(f"apart\0{fact.id}"))


def drop_uncertain(tx: Tx, messages: Sequence[EventRow]) -> None:
    """Withdraw the rules' uncertain claims from these messages, now that the memory model has read them."""
    for version in memories.citing(tx, [message.position for message in messages]):
        if version.claim.by_rule and version.status is Status.UNCERTAIN:
            change_log.record(tx, Withdrawn(version.position))
