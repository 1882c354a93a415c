"""Extraction by rule: acts on what a user says outright, in the transaction that ends their turn."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.languages import says
from turnkeeper.domain.memory import Claim, MemoryType, Method, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import curation, remembering, staleness
from turnkeeper.engine.place import scopes_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Search
from turnkeeper.memory import corrections, revision, standing, statements, wording
from turnkeeper.recall.terms import sentences
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

# Past this, a message is mostly a document, and whatever is said outright has been said.
_MOST_CHARACTERS = 3000
_CONFIDENCE = 0.95
_EARLIER_MESSAGES, _EARLIER_CHARACTERS, _MOST_EARLIER = 6, 600, 40
# The rules run under the user's lock. Storing a fact costs 1 and looking for one to correct costs 3, up to this.
_MOST_EFFORT = 12


class _Earlier(NamedTuple):
    """Something that a correction may be about: a memory, or a sentence that never became one."""

    text: str
    adjacent: bool
    holder: Version | EventRow


def notice(runtime: Runtime, tx: Tx, message: EventRow) -> None:
    whole = tx.text(message.body)
    text = wording.own_words(whole[:_MOST_CHARACTERS])
    if says("REWORDING", text):
        return
    found = [sentence[0] for sentence in sentences(text)]
    reader = _Reader(runtime, tx, message, text)
    # The last sentence of a longer message is cut off.
    for sentence in dict.fromkeys(found if len(whole) <= _MOST_CHARACTERS else found[:-1]):
        if reader.effort < _MOST_EFFORT:
            reader.read(sentence)


class _Reader:
    def __init__(self, runtime: Runtime, tx: Tx, message: EventRow, text: str) -> None:
        self.runtime, self.tx, self.message, self.text = runtime, tx, message, text
        self.effort = 0

    def read(self, sentence: str) -> None:
        if (unwanted := statements.requested("FORGET", sentence)) is not None:
            return self._forget(unwanted)
        if wanted := statements.requested("REMEMBER", sentence):
            if not wording.is_question(sentence) and not self._correct(wanted, sentence):
                self._keep(self._claim(wanted, sentence, important=True))
            return None
        corrected = self._correct(sentence, sentence)
        covered = set(wording.meaning(corrected.claim.content)) if corrected else set()
        for clause in wording.clauses(sentence):
            stated = statements.fact_in(clause) and statements.is_asserted(clause, sentence, self.text)
            if stated and self.effort < _MOST_EFFORT and covered.isdisjoint(wording.meaning(clause)):
                self._keep(self._claim(statements.trimmed(clause), sentence))
        return None

    def _claim(self, content: str, sentence: str, *, important: bool = False, source: EventRow | None = None) -> Claim:
        fact = statements.fact_in(content)
        kind = fact.kind if fact else "fact"
        conversation = conversations.numbered(self.tx, (source or self.message).conversation or 0)
        scope, scope_id = remembering.reach_of(conversation, lasting=kind != "wish")
        important = important or bool(fact and fact.exclusive and not fact.topic.startswith("my "))
        return Claim(
            content,
            Method.EXTRACTED,
            MemoryType.FACT if kind == "fact" else MemoryType.PREFERENCE,
            scope=scope,
            scope_id=scope_id,
            source_ids=((source or self.message).id,),
            quote=sentence,
            confidence=_CONFIDENCE,
            importance=standing.IMPORTANT if important else 0.5,
            standing=kind == "instruction" or (kind == "fact" and wording.is_standing(content)),
            by_rule=True,
        )

    def _keep(self, claim: Claim, replaces: Version | None = None) -> Version | None:
        """A rule's claim goes through the gate like any other, but one that fails is not worth a record."""
        self.effort += 1
        if remembering.judge(self.runtime, self.tx, claim, replaces).claim.verdict is not Status.ACTIVE:
            return None
        return remembering.propose(self.runtime, self.tx, claim, replaces)

    def _correct(self, text: str, sentence: str) -> Version | None:
        if not corrections.may_correct(text, self.text):
            return None
        candidates = list(islice(self._earlier(text), _MOST_EARLIER))
        found = [
            (revised, earlier)
            for earlier in candidates
            if (revised := corrections.revise(earlier.text, text, adjacent=earlier.adjacent, message=self.text))
        ]
        # The loosest form holds only if it fits one statement alone.
        if not found or (len({e.text for _, e in found}) > 1 and not any(revised.strength for revised, _ in found)):
            self._doubt(text, sentence, candidates)
            return None
        revised, earlier = max(found, key=lambda pair: pair[0].strength)
        claim = replace(self._claim(revised.content, sentence, important=True), found_by=earlier.text)
        if old := self._as_memory(earlier):
            return self._keep(replace(claim, type=old.claim.type), old)
        return None

    def _doubt(self, text: str, sentence: str, candidates: Sequence[_Earlier]) -> None:
        """What may be a correction retires nothing, but is shown wherever its subject comes up."""
        suspected = [
            e for e in candidates if corrections.suspects(e.text, text, adjacent=e.adjacent, message=self.text)
        ]
        if suspected and not any(map(statements.fact_in, wording.clauses(text))):
            claim = replace(
                self._claim(statements.trimmed(text), sentence),
                found_by=" ".join(earlier.text for earlier in suspected[:3]),
                verdict=Status.UNCERTAIN,
                reason=Reason.UNVERIFIED,
            )
            remembering.store(self.tx, claim, [self.message], self.message.said)

    def _forget(self, about: str) -> None:
        """Forgetting cannot be undone, so it takes what was just said, or what has all of the words given."""
        wanted = set(wording.meaning(about))
        for earlier in list(islice(self._earlier(about), _MOST_EARLIER)):
            words = set(wording.meaning(earlier.text))
            named = wanted and wanted <= words and not revision.coexists(earlier.text, about, "")
            if (named if about else earlier.adjacent and self._was_last(earlier)) and (old := self._as_memory(earlier)):
                curation.forget(self.tx, old)

    def _was_last(self, earlier: _Earlier) -> bool:
        last = log.before(self.tx, [self.message]).get(self.message.position)
        cited = earlier.holder.claim.source_ids if isinstance(earlier.holder, Version) else (earlier.holder.id,)
        return last is not None and last.id in cited

    def _as_memory(self, earlier: _Earlier) -> Version | None:
        """A statement becomes a memory just so that it can be retired, with all that follows from that."""
        if isinstance(earlier.holder, Version):
            return next(iter(memories.at_positions(self.tx, [earlier.holder.position])), None)
        return self._keep(self._claim(statements.trimmed(earlier.text), earlier.text, source=earlier.holder))

    def _earlier(self, text: str) -> Iterator[_Earlier]:
        """Memories first, and of each kind the newest first."""
        tx, message = self.tx, self.message
        self.effort += 3
        scopes = scopes_of(tx, conversations.numbered(tx, message.conversation or 0))
        near = remembering.nearby(tx, message)
        recent = memories.citing(tx, near)[::-1] if near and tx.owner.remembered else []
        versions = recent + [
            v for clause in wording.clauses(text)[:4] for v in remembering.related(tx, clause, clause, scopes)
        ]
        covered: set[str] = set()
        for version in {version.position: version for version in versions}.values():
            claim = version.claim
            if version.status is Status.ACTIVE and version.said < message.said and claim.type is not MemoryType.EPISODE:
                covered.add(wording.gist(statements.trimmed(claim.content)))
                yield _Earlier(claim.content, version in recent, version)

        search = Search(self.runtime, tx, text, message.at, UTC)
        if self.runtime.config.recall:
            search.rank((), upto=message.position - 1, realm=message.realm or 0, size=6 * _EARLIER_MESSAGES)
        hits = [at for at, ranked in search.messages if ranked.cover][: 2 * _EARLIER_MESSAGES]
        stored = {event.position: event for event in log.at_positions(tx, [*near, *hits], live=True)}
        events = {at: stored[at] for at in (*near, *hits) if at in stored and stored[at].realm == message.realm}
        said = [e for e in events.values() if e.role == "user" and e.realm is not None and e.said < message.said]
        yield from self._unremembered(said, near, covered)

    def _unremembered(self, messages: Sequence[EventRow], near: Sequence[int], covered: set[str]) -> Iterator[_Earlier]:
        texts = [wording.own_words(self.tx.text(event.body)[:_EARLIER_CHARACTERS]) for event in messages]
        for event, (text, _) in zip(messages, staleness.quotable(self.runtime, self.tx, messages, texts), strict=True):
            for sentence in reversed(sentences(text)):
                for clause in wording.clauses(sentence[0]):
                    if wording.gist(statements.trimmed(clause)) not in covered and statements.is_asserted(
                        clause, sentence[0], text, allowing=("plan",) if event.position in near else ()
                    ):
                        yield _Earlier(clause, event.position in near, event)
