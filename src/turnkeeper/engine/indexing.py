"""Keeps the search index up with the log: at once as a rule, and as a job after a bulk write."""

from collections.abc import Callable, Sequence

from turnkeeper.domain.messages import text_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.recall.terms import terms
from turnkeeper.store import jobs, log
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity, Tx

JOB = "index"
# Stands for every project and agent, so that a search of all of a user's messages reads two lists a term.
ANY_REALM = -1
# How many messages a write indexes by itself. A turn must stay quick; whoever appends expects some work.
FOR_A_TURN, FOR_AN_APPEND = 64, 2000
_MOST_CHARACTERS = 300_000
_BATCH = 256


def term_in(tx: Tx, realm: int, term: str) -> int:
    return tx.digest(f"{realm} {term}" if realm else term)


def catch_up(runtime: Runtime, tx: Tx, most: int = FOR_A_TURN) -> None:
    if not runtime.config.recall or tx.owner.indexed == tx.owner.position:
        return
    messages = log.searchable(tx, tx.owner.indexed, most + 1)
    texts = [text_of(tx.decode(message.body)) for message in messages]
    if len(messages) > most or sum(map(len, texts)) > _MOST_CHARACTERS:
        jobs.queue(tx, JOB)
        return
    if messages:
        tx.session.index(tx.identity.key, _documents(tx, messages))
    tx.owner.indexed = tx.owner.position


def restore(tx: Tx, messages: Sequence[EventRow]) -> None:
    """Index messages that are live again, if the index has already passed them."""
    passed = [
        m
        for m in messages
        if m.position <= tx.owner.indexed and m.realm is not None and m.role in ("user", "assistant")
    ]
    positions = [message.position for message in passed]
    # A job indexes abandoned messages too.
    tx.session.unindex(tx.identity.key, positions)
    tx.session.index(tx.identity.key, _documents(tx, passed))


def index_batch(runtime: Runtime, identity: Identity, finish: Callable[[Tx, bool], None] | None = None) -> bool:
    """Index the next batch, and say whether more is left. `finish` is told so inside the same transaction."""
    with runtime.read(identity) as before:
        # Abandoned messages too, since one may be live again by the time that this batch is written.
        messages = log.searchable(before, before.owner.indexed, _BATCH, live=False)
    if not messages and finish is None:
        return False
    documents = _documents(before, messages)
    with runtime.write(identity, Mode.WRITE) as tx:
        # Otherwise another worker did this batch meanwhile.
        if tx.owner.indexed == before.owner.indexed:
            tx.session.index(identity.key, documents)
            tx.owner.indexed = messages[-1].position if len(messages) == _BATCH else before.owner.position
        more = bool(log.searchable(tx, tx.owner.indexed, 1, live=False))
        if finish:
            finish(tx, more)
    return more


def _documents(tx: Tx, messages: Sequence[EventRow]) -> list[tuple[int, list[int]]]:
    documents = []
    for message in messages:
        realms = (message.realm, ANY_REALM) if message.realm else (0,)
        if distinct := set(terms(text_of(tx.decode(message.body)))):
            documents.append((message.position, [term_in(tx, realm, term) for realm in realms for term in distinct]))
    return documents
