"""Extracts facts by pattern rules, in the transaction that ends a turn. A memory model, if set, reviews them later."""

from collections.abc import Sequence
from datetime import UTC
from functools import cached_property

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope, Status
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.core.conversation_ref import scopes_of
from turnkeeper.engine.core.events import day_of, speaker_of
from turnkeeper.engine.ingest import forget
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import write
from turnkeeper.engine.search.memory_index import searchable_text
from turnkeeper.engine.search.query import Search
from turnkeeper.memory import dates, eligibility
from turnkeeper.memory.rules import corrections, requests, statements
from turnkeeper.memory.rules.requests import Forget
from turnkeeper.memory.values import value_words
from turnkeeper.store import branches, conversations, log, memories
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text import wording
from turnkeeper.text.patterns import says
from turnkeeper.text.terms import sentences

_CONFIDENCE = 0.95
_MOST_SENTENCES, _MOST_HIDDEN = 12, 40
# How many messages back a role-play may have been set up.
_ROLE_PLAY_LOOKBACK = 100


def extract(runtime: IngestRuntime, tx: Tx, message: EventRow) -> None:
    reader = _Reader(runtime, tx, message)
    if (request := requests.to_forget(reader.text)) and not reader.playing:
        reader.forget(request)
        return
    for sentence in list(statements.own_sentences(reader.text))[:_MOST_SENTENCES]:
        reader.read(sentence)


class _Reader:
    def __init__(self, runtime: IngestRuntime, tx: Tx, message: EventRow) -> None:
        self.runtime, self.tx, self.message, self.text = runtime, tx, message, tx.text_at_the_ends(message)

    @cached_property
    def conversation(self) -> ConversationRow:
        return conversations.numbered(self.tx, self.message.conversation or 0)

    @cached_property
    def previous(self) -> EventRow | None:
        """The user's message before this one on the branch."""
        rows = branches.last_question(self.tx, self.conversation.number, self.message.position - 1)
        return next(iter(log.at_positions(self.tx, [row[0] for row in rows])), None)

    @cached_property
    def playing(self) -> bool:
        rows = branches.newest(self.tx, self.conversation.number, 0, self.message.position, _ROLE_PLAY_LOOKBACK)
        bodies = (self.tx.decode(row[2]) for row in rows)
        return any(says("ROLE_PLAY", text_of(body)[:1000]) for body in bodies if body["role"] in ("user", "system"))

    def read(self, sentence: str) -> None:
        wanted = requests.to_remember(sentence)
        if self._correct(wanted or sentence, sentence):
            stated = list(statements.stated_in(sentence, self.text))[1:]
        else:
            stated = [wanted] if wanted else list(statements.stated_in(sentence, self.text))
            if not stated:
                self._keep_as_uncertain(sentence)
        for content in stated if stated and not self.playing else ():
            self._keep(self._claim(content, sentence, important=bool(wanted)))

    def forget(self, request: Forget) -> None:
        tx, message = self.tx, self.message
        if request.what == "everything":
            return forget.hide_everything(tx, message, by_rule=True)
        if request.what == "this":
            return forget.hide(tx, message, [], [], by_rule=True)
        if request.what == "last":
            positions = [self.previous.position] if self.previous else []
            facts = [fact for fact in memories.citing(tx, positions) if not eligibility.is_safety(fact.claim)]
        else:
            positions = [
                e.position for e in self._earlier(request.words, None) if request.covers(tx.text_at_the_ends(e)[:3000])
            ]
            cited, words = memories.citing(tx, positions), set(wording.content_stems(request.words))
            facts = [
                fact
                for fact in (
                    *write.related(tx, request.words, None, _MOST_HIDDEN),
                    *write.superseded_with(tx, request.words, _MOST_HIDDEN),
                )
                if request.covers(fact.claim.content)
                or (fact in cited and words <= set(wording.content_stems(searchable_text(fact))))
            ]
            # A value of several words, such as an address, reveals the fact in any message, so hide those too.
            for stated in filter(None, (statements.fact_in(fact.claim.content) for fact in facts)):
                others = self._earlier(stated.value, None) if " " in stated.value else ()
                positions += [
                    each.position for each in others if stated.value.casefold() in tx.text_at_the_ends(each).casefold()
                ]
        if positions or facts:
            forget.hide(tx, message, facts, positions, by_rule=True)
        return None

    def _earlier(self, words: str, recall_scope: int | None) -> list[EventRow]:
        """The user's previous message, and the earlier messages that search finds for these words."""
        search = Search(self.runtime.search, self.tx, words, self.message.at, UTC)
        if self.runtime.search.recall:
            search.rank((), upto=self.message.position - 1, recall_scope=recall_scope, size=3 * _MOST_HIDDEN)
        found = {*(at for at, _ in search.messages), self.previous.position if self.previous else 0}
        events = log.at_positions(self.tx, sorted(found), live=True)
        return [event for event in events if event.said_at <= self.message.said_at and event.recall_scope is not None]

    def _claim(self, content: str, sentence: str, *, important: bool = False) -> Claim:
        fact = statements.fact_in(content)
        kind = fact.kind if fact else "fact"
        important = important or bool(fact and fact.exclusive and not fact.topic.startswith("my "))
        claim = Claim(
            content,
            Method.EXTRACTED,
            MemoryType.FACT if kind == "fact" else MemoryType.PREFERENCE,
            source_ids=(self.message.id,),
            quote=sentence,
            confidence=_CONFIDENCE,
            importance=eligibility.IMPORTANT if important else 0.5,
            standing=kind == "instruction" or (kind == "fact" and wording.is_standing(content)),
            dates=dates.resolve(content, day_of(self.message)),
            by_rule=True,
            subject=speaker_of(self.tx, self.message),
        )
        return write.in_scope_of(self.conversation, claim)

    def _keep(self, claim: Claim, replaced: Sequence[Version] = ()) -> None:
        if claim.confidence >= self.runtime.memory.confidence[claim.type] and write.screened(self.tx, claim):
            write.admit(self.tx, claim, self.message, replaced)

    def _correct(self, text: str, sentence: str) -> bool:
        if not (corrections.is_explicit(text) and self._is_asserted(text, sentence)):
            return False
        found = [
            (content, fact)
            for fact, adjacent, alone in (self._candidates(text) if self.tx.owner.last_memory_position else ())
            if (content := corrections.revise(fact.claim.content, text, adjacent=adjacent, alone=alone))
        ]
        if not found:
            return corrections.contrasts(text) and self._correct_a_message(text, sentence)
        # If the sentence corrects several facts in different ways, it is unclear which one the user means.
        if len({content for content, _ in found}) > 1 or self.playing:
            return False
        old = found[0][1].claim
        claim = replace(self._claim(found[0][0], sentence, important=True), type=old.type, found_by=old.content)
        if old.scope is Scope.AGENT and claim.scope is not Scope.AGENT:
            # What the correction takes over from an agent's fact stays with that agent.
            borrowed = value_words(claim.content) - set(wording.content_stems(sentence))
            confined = replace(claim, scope=old.scope, scope_id=old.scope_id, project=old.project)
            claim = confined if borrowed else claim
        self._keep(claim, [fact for _, fact in found])
        return True

    def _correct_a_message(self, text: str, sentence: str) -> bool:
        """Correct an earlier one-sentence message, since what "Thursday, not Tuesday" corrects may not be a fact."""
        found = []
        for message in self._earlier(text, self.message.recall_scope):
            own = list(statements.own_sentences(self.tx.text_at_the_ends(message))) if message.role == "user" else []
            if len(own) == 1 and statements.is_asserted(own[0], own[0], own[0]):
                old, adjacent = statements.trimmed(own[0]), message == self.previous
                if content := corrections.revise(old, text, adjacent=adjacent, alone=False):
                    found.append((content, message.position))
        if len({content for content, _ in found}) != 1 or self.playing:
            return False
        self._keep(replace(self._claim(found[0][0], sentence), corrects=tuple(at for _, at in found)))
        return True

    def _keep_as_uncertain(self, sentence: str) -> None:
        """With no memory model, keep a possible correction as an uncertain claim. It deactivates no fact."""
        if self.runtime.memory.model or not self.tx.owner.last_memory_position or not says("CHANGING", sentence):
            return
        if not self._is_asserted(sentence, sentence) or wording.is_question(sentence) or self.playing:
            return
        words = set(wording.content_stems(sentence))
        about = [
            fact
            for fact, *_ in self._candidates(sentence)
            if 2 * len(words.intersection(stems := wording.content_stems(fact.claim.content))) >= len(stems) > 0
        ]
        claim = replace(
            self._claim(statements.trimmed(sentence), sentence), verdict=Status.UNCERTAIN, reason=Reason.UNVERIFIED
        )
        self._keep(claim, about if len(about) == 1 else [])

    def _is_asserted(self, text: str, sentence: str) -> bool:
        return not wording.hedges(wording.clauses(text)[0], sentence, self.text) - {"past"}

    def _candidates(self, text: str) -> list[tuple[Version, bool, bool]]:
        """(fact, adjacent, alone) for each of the speaker's facts that `text` may correct. See `corrections.revise`."""
        tx, previous, conversation = self.tx, self.previous, self.conversation
        adjacent = memories.citing(tx, [previous.position]) if previous else []
        alone = (
            previous is not None
            and len(adjacent) == 1
            and len(list(sentences(tx.text_at_the_ends(previous)[:1000]))) == 1
        )
        related = write.related(tx, wording.clauses(statements.trimmed(text))[0], None)
        scopes, anywhere = scopes_of(tx, conversation), not (conversation.agent or conversation.project)
        return [
            (fact, fact in adjacent, alone)
            for fact in {fact.position: fact for fact in (*adjacent, *related)}.values()
            for claim in [fact.claim]
            if fact.status is Status.ACTIVE and fact.said_at < self.message.said_at and not claim.ends
            if claim.subject.casefold() == speaker_of(self.tx, self.message).casefold()
            # Outside any agent or project, a correction also reaches what the user told an agent.
            if memories.scope_of(tx, claim) in scopes or (anywhere and claim.scope is Scope.AGENT and not claim.vouched)
        ]
