"""Searches one user's messages and memories together."""

from collections.abc import Collection, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memo import memoised
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.ledger import searchable_text, strength_of, term_in
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import standing
from turnkeeper.recall import documents, passages, query
from turnkeeper.recall.passages import Worth
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

if TYPE_CHECKING:
    from turnkeeper.recall.focus import Focus
    from turnkeeper.recall.index import Index
    from turnkeeper.recall.ranker import Pool, Ranked
    from turnkeeper.recall.vectors import Embedded, Likeness

_ALIKE, _MOST_ALIKE = 1.5, 16
_LAST_POSITION = 2**31 - 1


class Fact(NamedTuple):
    version: Version
    ranked: "Ranked"
    standing: dict[str, float]
    """The signals that only memories have."""

    @property
    def score(self) -> float:
        return self.ranked.score + sum(self.standing.values())


class Found(NamedTuple):
    message: EventRow
    text: str
    """The passage to quote. Empty if all that matched has since been corrected."""
    ranked: "Ranked"
    stale: Reason | None


class Search:
    """One query. Give `rank` the memories that its `terms` find, and then `read` the messages that are wanted."""

    def __init__(
        self, runtime: Runtime, tx: Tx, text: str, now: int, zone: tzinfo, embedded: "Embedded | None" = None
    ) -> None:
        self._runtime, self.tx, self._embedded = runtime, tx, embedded
        self.now = now
        self.query = query.read(text, from_micros(now).astimezone(zone).date())
        self.messages: list[tuple[int, Ranked]] = []
        """With their positions, best first."""
        self.facts: list[Fact] = []
        self._focus: Focus | None = None
        self._worth: Worth | None = None
        self._realm: int | None = None
        self._likeness: dict[bytes, Likeness | None] = {}

    @property
    def worth(self) -> Worth:
        if self._worth is None:
            self._worth = self._focus.worth() if self._focus else {}
        return self._worth

    def terms(self, owner: Tx) -> tuple[list[int], list[int]]:
        """What finds an owner's memories: the query's own terms, and those that are close to them."""
        from turnkeeper.recall.focus import close_to

        kin = set(close_to(self.query)) - self.query.terms
        return [term_in(owner, key) for key in self.query.terms], [term_in(owner, key) for key in kin]

    def alike(self, owner: Tx, upto: int) -> dict[int, float]:
        """By position, the likeness of the memories whose embeddings are closest."""
        likeness = self._likeness_in(owner, upto)
        return likeness.memories(_ALIKE, _MOST_ALIKE) if likeness else {}

    def rank(
        self,
        versions: Sequence[tuple[Version, float]],
        *,
        upto: int,
        realm: int | None,
        size: int,
        history: Collection[int] | None = None,
    ) -> None:
        """Messages up to a position, of one realm or of any, and these memories, each with its likeness.

        For a prompt, `history` holds the positions that its window may show.
        """
        if not self.query.keys or not (upto or versions):
            return
        from turnkeeper.recall import ranker

        self._realm = realm
        if (prepared := self.prepare(versions, upto, history or ())) is None:
            return
        index, self._focus, pool = prepared
        first = index.size + 1 - len(versions)
        for ranked in ranker.rank(index, self.query, self._focus, pool, size, for_a_prompt=history is not None):
            if ranked.document < first:
                self.messages.append((index.position.item(ranked.document), ranked))
            elif fact := self._fact(versions[ranked.document - first][0], ranked):
                self.facts.append(fact)
        self.facts.sort(key=lambda fact: (-fact.score, -fact.version.position))

    def prepare(
        self, versions: Sequence[tuple[Version, float]], upto: int, aside: Collection[int] = ()
    ) -> "tuple[Index, Focus, Pool] | None":
        from turnkeeper.recall import ranker
        from turnkeeper.recall.focus import focus
        from turnkeeper.recall.index import Index
        from turnkeeper.recall.postings import Postings

        messages, abandoned = self._runtime.shelf.index(self.tx, upto) if upto else (Index(), Index().numbers([]))
        facts = [_document(version, number) for number, (version, _) in enumerate(versions, 1)]
        index = messages.extended([Postings.of(facts)], merge=False) if facts else messages
        if not index.size:
            return None
        likeness = self._likeness_in(self.tx, upto) if messages.size else None
        pool = ranker.pool_of(
            index,
            realm=None if self._realm is None else documents.narrowed(self._realm),
            hidden=abandoned,
            aside=messages.numbers(list(aside)) if aside else None,
            similarity=likeness.by_position(messages.position) if likeness else None,
            memories=[each for _, each in versions],
        )
        return index, focus(index, self.query), pool

    def read(self, wanted: Sequence[tuple[int, "Ranked"]]) -> list[Found]:
        stored = {each.position: each for each in log.at_positions(self.tx, [at for at, _ in wanted], live=True)}
        kept = [
            (stored[at], ranked) for at, ranked in wanted if at in stored and self._realm in (None, stored[at].realm)
        ]
        messages = [message for message, _ in kept]
        texts = [self.tx.text(message.body) for message in messages]
        found = []
        for (message, ranked), (text, stale) in zip(
            kept, staleness.quotable(self._runtime, self.tx, messages, texts), strict=True
        ):
            if stale:
                text = passages.best(text, self.worth) or ""
            elif len(text) > passages.CHARACTERS:
                text = passages.quoted(text, self.worth)
            found.append(Found(message, text.strip(), ranked, stale))
        return found

    def _likeness_in(self, owner: Tx, upto: int) -> "Likeness | None":
        if self._embedded and owner.identity.key not in self._likeness:
            vectors = self._runtime.shelf.vectors(owner, self._embedded)
            self._likeness[owner.identity.key] = vectors.likeness(self._embedded, upto)
        return self._likeness.get(owner.identity.key)

    def _fact(self, version: Version, ranked: "Ranked") -> Fact | None:
        """What has faded comes back only for a question that is mostly about it."""
        strength = strength_of(version, self.now)
        if not (ranked.cover or ranked.relevant) or (strength < standing.FADED and ranked.cover < 0.5):
            return None
        return Fact(version, ranked, standing.signals(version.claim, strength))


def _document(version: Version, number: int) -> documents.Document:
    row, masks = _read(searchable_text(version), version.said)
    return documents.Document(row._replace(conversation=-number), masks)


@memoised(4096)
def _read(text: str, said: int) -> documents.Document:
    return documents.read(text, documents.Origin(_LAST_POSITION), from_micros(said).date(), "memory")
