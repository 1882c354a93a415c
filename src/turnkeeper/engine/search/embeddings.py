"""Embeds messages and memories in the background, and queries on demand. Model calls happen outside transactions."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.context.tokens import estimate_tokens
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.errors import ModelError
from turnkeeper.domain.memory import AnyChange, Stated, Status
from turnkeeper.domain.records import Usage
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core import usage
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.providers.embedders import Embedder, OpenAIEmbedder
from turnkeeper.store import jobs, log, search
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx
from turnkeeper.text import english
from turnkeeper.text.terms import passage_spans

if TYPE_CHECKING:
    from turnkeeper.recall.index import Numbers
    from turnkeeper.recall.vectors import Embedded

JOB = "embed"
# Seconds for which the job waits, so that several writes share one call.
_GATHER = 1.0
_BATCH, _MOST_TEXTS = 128, 256
_CHARACTERS, _MOST_PASSAGES = 800, 16
# After a failure, turns do without the embedder for this many seconds rather than each wait for it.
_PAUSE = 30.0


class Space(NamedTuple):
    """One model's vectors. Those of different spaces are never compared."""

    number: int
    background: Numbers


class Embeddings:
    """The configured embedder, with its vector space and a cache of query vectors."""

    def __init__(self, db: Transactions, embedder: Embedder) -> None:
        self._db, self._embedder = db, embedder
        self._space: Space | None = None
        self._paused_until = 0.0
        self._queries: OwnerCache[Embedded] = OwnerCache(4_000_000)
        db.before_each_commit(_queue_if_needed)

    def run_job(self, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
        space = self.space()
        with self._db.read(identity) as before:
            start = search.embedded(before, space.number)
            batch: list[tuple[EventRow, list[str]]] = []
            texts: list[str] = []
            for event in log.embeddable(before, start, _BATCH):
                if len(texts) < _MOST_TEXTS:
                    batch.append((event, _passages(before, event)))
                    texts += batch[-1][1]
        vectors = iter(self._embed(texts, space) if texts else ())
        self._record(identity, texts)
        rows = [(e.position, not e.role, b"".join(next(vectors).tobytes() for _ in parts)) for e, parts in batch]
        with self._db.write(identity, Mode.WRITE, since=before) as tx:
            # Skip the write if another worker did this batch meanwhile, or some of it was erased.
            if search.embedded(tx, space.number) == start and tx.owner.index_version == before.owner.index_version:
                search.add_vectors(tx, space.number, rows)
                start = rows[-1][0] if rows else start
            finish(tx, bool(log.embeddable(tx, start, 1)))

    def query(self, identity: Identity, text: str) -> Embedded | None:
        screens = self._db.redactor.screens
        if not (text := screens.model.text(screens.memory.text(text))).strip():
            return None
        from turnkeeper.recall import vectors

        if (found := self._queries.get(identity.key, text)) is None:
            space = self.space()
            (vector,) = vectors.normalised(self._embed([text[: 2 * _CHARACTERS]], space))
            self._record(identity, [text[: 2 * _CHARACTERS]])
            found = vectors.Embedded(space.number, vector, space.background @ vector)
            self._queries.put(identity.key, text, found, len(text) + vector.nbytes)
        return found

    def query_for_a_turn(self, identity: Identity, text: str) -> Embedded | None:
        """Like `query`, but None while the embedder is failing, so that the turn goes on with word search alone."""
        try:
            return self.query(identity, text) if time.monotonic() >= self._paused_until else None
        except ModelError as error:
            self._paused_until = time.monotonic() + _PAUSE
            logger.warning("The embedder failed, so turns recall without it for %g s: %s", _PAUSE, error)
            return None

    def space(self) -> Space:
        """Identify the model by its name and by its vectors for fixed sentences, since a name may be reused."""
        from turnkeeper.recall import vectors

        while self._space is None:
            probe, name = self._embed(english.UNRELATED, None), self._embedder.name
            with self._db.raw(Mode.DURABLE) as raw:
                for _ in range(2):
                    known = (
                        number for number, stored in search.embedders(raw, name) if vectors.are_the_same(stored, probe)
                    )
                    if number := next(known, 0):
                        self._space = Space(number, vectors.normalised(probe))
                        break
                    search.add_embedder(raw, name, probe.tobytes())
        return self._space

    def _record(self, identity: Identity, texts: list[str]) -> None:
        """Only a provider's embedder costs anything. Its tokens are estimated, and logging them would swell the log."""
        if texts and isinstance(self._embedder, OpenAIEmbedder):
            used = Usage(sum(map(estimate_tokens, texts)), estimated=True, model=self._embedder.id, purpose="embed")
            usage.record(self._db, identity, used, logged=False)

    def _embed(self, texts: list[str], space: Space | None) -> Numbers:
        from turnkeeper.recall import vectors

        packed = vectors.packed(self._embedder.embed(list(texts)), len(texts))
        if space and packed.shape[1] != space.background.shape[1]:
            self._space = None
            raise ModelError("The embedder's vectors changed in length, so it is taken to be another model. Retry.")
        return packed


def _queue_if_needed(tx: Tx) -> None:
    if tx.wrote_text:
        jobs.queue(tx, JOB, _GATHER)


def _passages(tx: Tx, event: EventRow) -> list[str]:
    if event.role:
        text = stale_filter.for_the_memory_model(tx, [event], ())[0][: _CHARACTERS * _MOST_PASSAGES]
    else:
        change = tx.decode(event.body, AnyChange | None)
        claim = change.claim if isinstance(change, Stated) else None
        text = claim.content if claim and claim.verdict is not Status.REJECTED and not claim.unreviewed else ""
    text = tx.redactor.for_model(text)
    return [text[start:end] for start, end in passage_spans(text, _CHARACTERS)[:_MOST_PASSAGES]]
