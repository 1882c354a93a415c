"""What search knows of a memory: the terms that find it, and its strength."""

from turnkeeper.memory import decay
from turnkeeper.memory.rules.statements import fact_in
from turnkeeper.store import memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text import stemmers
from turnkeeper.text.terms import key_of, search_words, terms


def strength_of(version: Version, now: int) -> float:
    idle = now - max(version.said_at, version.used)
    return decay.strength(version.claim, idle=idle, successes=version.successes, failures=version.failures)


def term_in(tx: Tx, key: int) -> int:
    return tx.keyed_hash(key.to_bytes(4))


def topic_term(tx: Tx, topic: str) -> int:
    return term_in(tx, key_of(f"topic\0{topic}"))


def searchable_text(version: Version) -> str:
    claim = version.claim
    return f"{claim.content} {claim.key or ''} {claim.found_by} {claim.subject}"


def lookup_terms(tx: Tx, text: str, statement: str) -> list[int]:
    """Hashed terms for the words of `text` and for the topic of `statement`.

    The topic lets "I moved to Busan" find "I live in Seoul", with which it shares no term.
    """
    topic = [topic_term(tx, fact.topic)] if (fact := fact_in(statement)) else []
    return [term_in(tx, key_of(term)) for term in terms(text)] + topic


def make_findable(tx: Tx, version: Version) -> None:
    # No prompt may hold an unreviewed import, so it must not take a fact's place among the best matches.
    if version.claim.unreviewed:
        return
    text = searchable_text(version)
    found_by = lookup_terms(tx, text, version.claim.content)
    stems = stemmers.stems_in(text, stemmers.languages_of(set(search_words(text))))
    found_by += [term_in(tx, key) for keys in stems.values() for key in keys]
    memories.set_terms(tx, version.position, found_by, version.expires, memories.scope_of(tx, version.claim))
