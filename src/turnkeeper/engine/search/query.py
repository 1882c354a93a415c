"""Searches one user's messages and memories together.

Modules that need NumPy are imported where they are used: it takes longer to import than all of Turnkeeper.
"""

from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.domain.cache import UNKNOWN_OWNER, OwnerCache
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Scope
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.search.memory_index import searchable_text, strength_of, term_in
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.memory import decay, eligibility
from turnkeeper.recall import documents, need, passages, query
from turnkeeper.recall.passages import TermWeights
from turnkeeper.store import log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.dates import Span

if TYPE_CHECKING:
    from turnkeeper.recall.browse import Browser
    from turnkeeper.recall.focus import Focus
    from turnkeeper.recall.index import Index
    from turnkeeper.recall.ranker import Pool, Ranked
    from turnkeeper.recall.vectors import Embedded, Similarity

_LEAST_SIMILARITY, _MOST_SIMILAR = 1.5, 16
# A question whose answer may lie in any of many messages has a shortlist this many times as long.
_BROADER = 4
_MOST_AS_KEYS, _BELOW_ITS_FACT = 6, 0.5
_MOST_WITHDRAWALS = 200
_LAST_POSITION = 2**31 - 1
_documents: OwnerCache[documents.Document] = OwnerCache(4096)


class FoundMemory(NamedTuple):
    version: Version
    ranked: Ranked
    memory_signals: dict[str, float]
    """The signals that only memories have."""

    @property
    def score(self) -> float:
        return self.ranked.score + sum(self.memory_signals.values())


class FoundMessage(NamedTuple):
    message: EventRow
    text: str
    """The passage to quote. Empty if all that matched has since been corrected."""
    ranked: Ranked
    stale: Reason | None


class Search:
    """One query. Look up memories by its `terms`, pass them to `rank`, and then `read` the messages that you want."""

    def __init__(
        self, runtime: SearchRuntime, tx: Tx, text: str, now: int, zone: tzinfo, embedded: Embedded | None = None
    ) -> None:
        self._runtime, self.tx, self._embedded = runtime, tx, embedded
        self.now, self._text = now, text
        self.query = query.read(text, from_micros(now).astimezone(zone).date())
        self.messages: list[tuple[int, Ranked]] = []
        """The position and the ranking of each message found, best first."""
        self.facts: list[FoundMemory] = []
        self.browser: Browser | None = None
        """Set by `rank`, if there are any messages or memories."""
        self._focus: Focus | None = None
        self._weights_by_key: TermWeights | None = None
        self._recall_scope: int | None = None
        self._similarity: dict[bytes, Similarity | None] = {}

    @property
    def weights_by_key(self) -> TermWeights:
        if self._weights_by_key is None:
            self._weights_by_key = self._focus.weights_by_key() if self._focus else {}
        return self._weights_by_key

    @property
    def names_a_speaker(self) -> bool:
        return bool(self._focus and self._focus.speakers)

    @property
    def is_broad(self) -> bool:
        return need.is_broad(self.query, self.names_a_speaker)

    @cached_property
    def withdrawn(self) -> set[int]:
        """With no model to read a request to forget in free wording: the positions of what it most likely means."""
        if self._runtime.has_memory_model or self.browser is None:
            return set()
        requests = log.at_positions(self.tx, self.browser.withdrawals(_MOST_WITHDRAWALS), live=True)
        keys = {request.position: passages.keys_in(self.tx.text_at_the_ends(request)) for request in requests}
        return {position for request, its in keys.items() for position in self.browser.withdrawn_by(request, its)}

    def terms(self, owner: Tx) -> tuple[list[int], list[int]]:
        """The query's terms and their synonyms, hashed for looking up this owner's memories."""
        from turnkeeper.recall.focus import close_to

        synonyms = set(close_to(self.query)) - self.query.terms
        return [term_in(owner, key) for key in self.query.terms], [term_in(owner, key) for key in synonyms]

    def similar(self, owner: Tx, upto: int) -> dict[int, float]:
        """By position, the similarity of the memories whose embeddings are closest to the query's."""
        similarity = self._similarity_in(owner, upto)
        return similarity.memories(_LEAST_SIMILARITY, _MOST_SIMILAR) if similarity else {}

    def rank(
        self,
        versions: Sequence[tuple[Version, float]],
        *,
        upto: int,
        recall_scope: int | None,
        size: int,
        history: Collection[int] | None = None,
        days: Span | None = None,
    ) -> None:
        """Rank the messages up to a position together with `versions`, and fill `self.messages` and `self.facts`.

        Each version comes with its similarity to the query. A `recall_scope` of None means any. For a prompt, `history`
        holds the positions that its window may show. With `days`, only messages that were said on them are found.
        """
        if not (self.query.keys or self.query.overview or days) or not (upto or versions):
            return
        from turnkeeper.recall import ranker
        from turnkeeper.recall.browse import Browser
        from turnkeeper.recall.focus import focus

        self._recall_scope = recall_scope
        if (prepared := self.prepare(versions, upto, history or (), days)) is None:
            return
        index, pool = prepared
        self.browser, first = Browser(index, pool.visible), index.size + 1 - len(versions)
        if not self.query.keys:
            return
        self._focus = focus(index, self.query)
        if history is not None and self.is_broad:
            size *= _BROADER
        for ranked in ranker.rank(index, self.query, self._focus, pool, size, for_a_prompt=history is not None):
            if ranked.document < first:
                self.messages.append((index.position.item(ranked.document), ranked))
            elif fact := self._fact(versions[ranked.document - first][0], ranked):
                self.facts.append(fact)
        self.facts.sort(key=lambda fact: (-fact.score, -fact.version.position))

    def list_newest(self, versions: Sequence[Version], limit: int) -> None:
        """For a query with no words: fill `self.messages` and `self.facts` with the newest, all with a score of 0."""
        from turnkeeper.recall.ranker import Ranked

        unranked = Ranked(0, 0, 0, False)
        self.messages = [(position, unranked) for position in self.browser.newest(limit)] if self.browser else []
        self.facts = [FoundMemory(each, unranked, {}) for each in sorted(versions, key=lambda each: -each.said_at)]

    def add_sources(self, versions: Sequence[Version]) -> None:
        """Let these memories of the user's own, best first, find the messages that they came from.

        The memory model's wording and search words may match a query that the message itself shares no word with.
        """
        versions = [version for version in versions if not version.claim.by_rule][:_MOST_AS_KEYS]
        if not versions or self.browser is None:
            return
        from turnkeeper.recall.ranker import Ranked

        ranks = {fact.version.id: fact.ranked for fact in self.facts}
        found, sources = dict(self.messages), memories.sources(self.tx, [version.position for version in versions])
        for version in versions:
            through = ranks.get(version.id) or Ranked(0, 0, 0, False)
            cited = [source.position for source in sources[version.position] if source.is_message]
            for position in self.browser.shows(cited)[-2:]:
                own = found.get(position) or Ranked(0, 0, 0, False)
                found[position] = own._replace(
                    score=max(own.score, through.score - _BELOW_ITS_FACT),
                    coverage=max(own.coverage, through.coverage),
                    relevant=own.relevant or through.relevant,
                    through_a_fact=through.score - _BELOW_ITS_FACT > own.score,
                )
        self.messages = sorted(found.items(), key=lambda pair: -pair[1].score)

    def prepare(
        self,
        versions: Sequence[tuple[Version, float]],
        upto: int,
        in_history: Collection[int] = (),
        days: Span | None = None,
    ) -> tuple[Index, Pool] | None:
        from turnkeeper.engine.search import index_cache
        from turnkeeper.recall import ranker
        from turnkeeper.recall.index import Index
        from turnkeeper.recall.postings import Postings

        messages, abandoned = (
            index_cache.messages(self._runtime, self.tx, upto) if upto else (Index(), Index().numbers([]))
        )
        facts = [_document(self.tx, version, number) for number, (version, _) in enumerate(versions, 1)]
        index = messages.extended([Postings.of(facts)], merge=False) if facts else messages
        if not index.size:
            return None
        similarity = self._similarity_in(self.tx, upto) if messages.size else None
        pool = ranker.pool_of(
            index,
            recall_scope=None if self._recall_scope is None else documents.to_31_bits(self._recall_scope),
            hidden=abandoned,
            in_history=messages.numbers(list(in_history)) if in_history else None,
            similarity=similarity.by_position(messages.position) if similarity else None,
            memories=[each for _, each in versions],
        )
        if days:
            pool.visible[1 : messages.size + 1] &= (days.first <= messages.day[1:]) & (messages.day[1:] <= days.last)
        return index, pool

    def read(self, wanted: Sequence[tuple[int, Ranked]]) -> list[FoundMessage]:
        """Each message with its best passage."""
        stored, found = self.texts([position for position, _ in wanted]), []
        for position, ranked in wanted:
            if position in stored:
                message, text, stale = stored[position]
                found.append(FoundMessage(message, passages.quoted(text, self.weights_by_key), ranked, stale))
        return found

    def texts(self, positions: Sequence[int]) -> dict[int, tuple[EventRow, str, Reason | None]]:
        """By position, the live messages in scope, each with what may be quoted of it and why that is not all."""
        found = log.at_positions(self.tx, positions, live=True)
        messages = [message for message in found if self._recall_scope in (None, message.recall_scope)]
        texts = [passages.narrowed(self.tx.text(message), self._text) for message in messages]
        fresh = stale_filter.quotable(self.tx, messages, texts)
        if messages and self.withdrawn:
            gone = "", Reason.FORGOTTEN
            fresh = [
                gone if each.position in self.withdrawn else its for each, its in zip(messages, fresh, strict=True)
            ]
        return {
            # What is left of a corrected message may still imply the old value, so it must match by itself.
            message.position: (message, (passages.best(text, self.weights_by_key) or "") if stale else text, stale)
            for message, (text, stale) in zip(messages, fresh, strict=True)
        }

    def _similarity_in(self, owner: Tx, upto: int) -> Similarity | None:
        if self._embedded and owner.identity.key not in self._similarity:
            from turnkeeper.engine.search import index_cache

            vectors = index_cache.vectors_of(self._runtime, owner, self._embedded)
            self._similarity[owner.identity.key] = vectors.similarity(self._embedded, upto)
        return self._similarity.get(owner.identity.key)

    def _fact(self, version: Version, ranked: Ranked) -> FoundMemory | None:
        """None if the memory does not match. A faded memory needs to cover at least half of the query."""
        strength = strength_of(version, self.now)
        if not (ranked.coverage or ranked.relevant) or (strength < decay.FADED and ranked.coverage < 0.5):
            return None
        return FoundMemory(version, ranked, eligibility.signals(version.claim, strength))


def _document(tx: Tx, version: Version, number: int) -> documents.Document:
    key = text, said_at = searchable_text(version), version.said_at
    # A shared memory is not the reader's, and must go when its author is erased.
    owner = UNKNOWN_OWNER if version.claim.scope in (Scope.PROJECT, Scope.ORG) else tx.identity.key
    if (document := _documents.get(owner, key)) is None:
        document = documents.read(text, documents.Origin(_LAST_POSITION), from_micros(said_at).date(), "memory")
        _documents.put(owner, key, document, 1)
    return documents.Document(document.row._replace(conversation=-number), document.masks)
