"""Embeds messages and memories in the background, and queries as they come. The model is called in no transaction."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.domain.errors import ModelError
from turnkeeper.domain.languages import english
from turnkeeper.domain.memory import AnyChange, Stated, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.runtime import EMBED, Runtime
from turnkeeper.engine.signals import log as logger
from turnkeeper.providers.embedders import Embedder
from turnkeeper.recall import passages
from turnkeeper.store import log, search
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity, Tx

if TYPE_CHECKING:
    from turnkeeper.recall.index import Numbers
    from turnkeeper.recall.vectors import Embedded

JOB = EMBED
_BATCH, _MOST_TEXTS = 128, 256
_CHARACTERS, _MOST_PASSAGES = 800, 16
# After a failure, turns do without the embedder for this many seconds rather than each wait for it.
_PAUSE = 30.0


class Space(NamedTuple):
    """One model's vectors. Those of different spaces are never compared."""

    number: int
    background: "Numbers"


def run(runtime: Runtime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    space = space_of(runtime)
    with runtime.read(identity) as before:
        start = search.embedded(before, space.number)
        batch: list[tuple[EventRow, list[str]]] = []
        texts: list[str] = []
        for event in log.embeddable(before, start, _BATCH):
            if len(texts) < _MOST_TEXTS:
                batch.append((event, _passages(before, event)))
                texts += batch[-1][1]
    vectors = iter(_embed(runtime, texts, space) if texts else ())
    rows = [(e.position, not e.role, b"".join(next(vectors).tobytes() for _ in parts)) for e, parts in batch]
    with runtime.write(identity, Mode.WRITE, since=before) as tx:
        # Otherwise another worker did this batch meanwhile, or some of it was erased.
        if search.embedded(tx, space.number) == start and tx.owner.revision == before.owner.revision:
            search.add_vectors(tx, space.number, rows)
            start = rows[-1][0] if rows else start
        finish(tx, bool(log.embeddable(tx, start, 1)))


def query(runtime: Runtime, text: str) -> "Embedded | None":
    screens = runtime.guard.screens
    if not (runtime.config.embedder and (text := screens.model.text(screens.memory.text(text))).strip()):
        return None
    from turnkeeper.recall import vectors

    if (found := runtime.queries.get(text)) is None:
        space = space_of(runtime)
        (vector,) = vectors.comparable(_embed(runtime, [text[: 2 * _CHARACTERS]], space))
        found = vectors.Embedded(space.number, vector, space.background @ vector)
        runtime.queries.put(text, found, len(text) + vector.nbytes)
    return found


def query_for_a_turn(runtime: Runtime, text: str) -> "Embedded | None":
    """A turn matters more than the little that an embedder adds to its recall."""
    try:
        return query(runtime, text) if time.monotonic() >= runtime.embedder_rests else None
    except ModelError as error:
        runtime.embedder_rests = time.monotonic() + _PAUSE
        logger.warning("The embedder failed, so turns recall without it for %g s: %s", _PAUSE, error)
        return None


def space_of(runtime: Runtime) -> Space:
    """A model is known by its name and by what it makes of fixed sentences, since a name may be given to another."""
    from turnkeeper.recall import vectors

    while runtime.space is None:
        probe, name = _embed(runtime, english.UNRELATED, None), _embedder(runtime).name
        with runtime.transaction(Mode.DURABLE) as session:
            for _ in range(2):
                known = (number for number, its in search.embedders(session, name) if vectors.are_the_same(its, probe))
                if number := next(known, 0):
                    runtime.space = Space(number, vectors.comparable(probe))
                    break
                search.add_embedder(session, name, probe.tobytes())
    return runtime.space


def _embedder(runtime: Runtime) -> Embedder:
    assert runtime.config.embedder is not None
    return runtime.config.embedder


def _embed(runtime: Runtime, texts: list[str], space: Space | None) -> "Numbers":
    from turnkeeper.recall import vectors

    packed = vectors.packed(_embedder(runtime).embed(list(texts)), len(texts))
    if space and packed.shape[1] != space.background.shape[1]:
        runtime.space = None
        raise ModelError("The embedder's vectors changed in length, so it is taken to be another model. Retry.")
    return packed


def _passages(tx: Tx, event: EventRow) -> list[str]:
    if (
        staleness.hidden_among(tx, [event] if event.role else [], staleness.hidden_of(tx)).get(event.position)
        is Reason.FORGOTTEN
    ):
        return []
    if event.role:
        text = tx.text(event.body)[: _CHARACTERS * _MOST_PASSAGES]
    else:
        change = tx.decode(event.body, AnyChange | None)
        text = (
            change.claim.content if isinstance(change, Stated) and change.claim.verdict is not Status.REJECTED else ""
        )
    text = tx.guard.for_a_model(text)
    return [text[start:end] for start, end in passages.spans(text, _CHARACTERS)[:_MOST_PASSAGES]]
