"""Checks a claim by comparing words, for when there is no model to ask. When it cannot tell, it says so.

A claim is active only if a sentence in the user's own words asserts it, in English or Korean.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from turnkeeper.domain.memory import Claim, MemoryType, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.memory import dates, evidence
from turnkeeper.memory.evidence import LONGEST_QUOTE
from turnkeeper.memory.rules import corrections, entailment
from turnkeeper.text import english, wording
from turnkeeper.text.patterns import pattern, says
from turnkeeper.text.terms import sentences

_NAMES_AND_NUMBERS = re.compile(r"(?<=\s)[A-Z]\w+|\b\d[\d,a-z]*")
# Nobody asserts a fact in a longer sentence, and reading one closely would be slow.
_LONGEST_SENTENCE = 2000
_MOST_OCCURRENCES = 8
_ATTRIBUTIONS = {"tool": "A tool returned", "assistant": "The assistant said"}


class Source(NamedTuple):
    role: str
    text: str
    day: date
    adjacent: bool = False
    """Whether the fact that the claim would replace was stated just before it."""


class Verdict(NamedTuple):
    status: Status
    reason: Reason | None = None
    quote: str | None = None
    source: int | None = None
    """The index of the source that contains the quote."""
    content: str | None = None
    """The text to store in place of the claim's own wording, if any."""


class _Passage(NamedTuple):
    source: int
    text: str
    end: int
    message: str
    """The user's own words in the whole source."""


def judge(claim: Claim, sources: Sequence[Source], threshold: float, replaced: str | None = None) -> Verdict:
    """`sources` are the cited messages, oldest first. `replaced` is the fact that the claim would correct."""
    verdict = _judge_user_messages(claim, sources, replaced)
    if verdict.status is Status.REJECTED and claim.type in (MemoryType.EPISODE, MemoryType.PROCEDURE):
        verdict = _judge_as_quotation(claim, sources) or verdict
    if verdict.status is Status.ACTIVE and claim.confidence < threshold:
        # An uncertain claim is one to ask the user about, so a quotation of a tool or the assistant is rejected
        # instead.
        status = Status.REJECTED if verdict.content else Status.UNCERTAIN
        return verdict._replace(status=status, reason=Reason.LOW_CONFIDENCE)
    return verdict


def _judge_user_messages(claim: Claim, sources: Sequence[Source], replaced: str | None) -> Verdict:
    user_sources = [(number, source) for number, source in enumerate(sources) if source.role == "user"]
    if not user_sources:
        return Verdict(Status.REJECTED, Reason.NO_PROVENANCE)
    claim_tokens = wording.tokens(claim.content)
    wanted = {token.stem for token in claim_tokens} - {""}
    passages = [passage for number, source in user_sources for passage in _passages(number, source.text, claim.quote)]
    if not passages or not wanted:
        return Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    # Of two sentences that match equally, the later one is the user's last word.
    best = max(
        reversed(passages),
        key=lambda passage: len(wanted.intersection(t.stem for t in wording.tokens(passage.text, claim_tokens))),
    )
    source = sources[best.source]
    content = dates.as_spoken(claim.content, dates.resolve(best.text, source.day))
    readings = wording.readings(best.text)
    if replaced and (revised := corrections.revise(replaced, best.text, adjacent=source.adjacent, alone=True)):
        readings += wording.readings(revised)
    objections = {_objection(content, reading, best) for reading in readings}
    if objections == {Reason.UNSUPPORTED}:
        # Comparing words often misses a real correction. Keep the sentence as an uncertain claim, to be shown beside
        # the fact that it may correct.
        if replaced and (claim.quote or wanted.intersection(wording.content_stems(best.text))):
            return Verdict(Status.UNCERTAIN, Reason.UNSUPPORTED, best.text[:LONGEST_QUOTE], best.source)
        return Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    if claim.scope is not Scope.SESSION and says("MOOD", content) and not wording.is_standing(content):
        return Verdict(Status.REJECTED, Reason.TRANSIENT)
    reason = None if None in objections and _is_understood(content, best.text) else Reason.UNVERIFIED
    return Verdict(Status.UNCERTAIN if reason else Status.ACTIVE, reason, best.text[:LONGEST_QUOTE], best.source)


def _is_understood(claim: str, sentence: str) -> bool:
    """Whether the sentence is Korean or English. In any other language, a word that the claim omits may be "not"."""
    if wording.is_korean(sentence):
        return True
    return bool(
        pattern(english.ITS_OWN).search(sentence) or (sentence.isascii() and pattern(english.ITS_OWN).search(claim))
    )


def _judge_as_quotation(claim: Claim, sources: Sequence[Source]) -> Verdict | None:
    """What a tool returned or the assistant said is kept only as a quotation, and never if it is about the user."""
    quote = claim.quote or ""
    if not 0 < len(quote) <= LONGEST_QUOTE or says("ABOUT_A_PERSON", f"{claim.content} {quote}"):
        return None
    if set(wording.content_stems(claim.content)).isdisjoint(wording.content_stems(quote)):
        return None
    for number, source in enumerate(sources):
        if source.role in _ATTRIBUTIONS and (
            whole := next((s[0] for s in sentences(source.text) if quote in s[0]), "")
        ):
            # The whole sentence if it is short, since a part of it may leave out a "not".
            shown = whole if len(whole) <= LONGEST_QUOTE else quote
            if not says("ABOUT_A_PERSON", shown):
                return Verdict(Status.ACTIVE, None, shown, number, f"{_ATTRIBUTIONS[source.role]}: {shown}")
    return None


def _passages(number: int, source: str, quote: str | None) -> Iterator[_Passage]:
    """The user's own sentences or, given a quote, the whole sentences around each place where it occurs."""
    own = wording.own_words(evidence.without_documents(source))
    spans = [sentence.span() for sentence in sentences(own)]
    if quote is not None:
        occurrences = islice(
            re.finditer(r"\s+".join(map(re.escape, quote.split())), own, re.IGNORECASE), _MOST_OCCURRENCES
        )
        around = ([span for span in spans if span[0] < at.end() and at.start() < span[1]] for at in occurrences)
        spans = [(touched[0][0], touched[-1][1]) for touched in around if touched]
    for start, end in spans:
        if end - start <= _LONGEST_SENTENCE:
            yield _Passage(number, own[start:end], end, own)


def _objection(claim: str, sentence: str, passage: _Passage) -> Reason | None:
    """UNSUPPORTED if the sentence says otherwise or says nothing of it; UNVERIFIED if that cannot be told."""
    if wording.is_korean(claim) != wording.is_korean(sentence):
        return Reason.UNVERIFIED
    claim_tokens = wording.tokens(wording.unhedged(claim))
    wanted, parts = {token.stem for token in claim_tokens} - {""}, wording.clauses(sentence)
    clause_stems = [{token.stem for token in wording.tokens(part, claim_tokens)} for part in parts]
    sentence_stems = set().union(*clause_stems)
    if not wanted & sentence_stems or not sentence_stems.issuperset(
        wording.content_stems(" ".join(_NAMES_AND_NUMBERS.findall(claim)))
    ):
        return Reason.UNSUPPORTED
    start, end = _asserting_part(wanted & sentence_stems, clause_stems)
    clause = " ".join(parts[start:end])
    # A condition or a rumour before "but" does not apply to the clauses after it.
    hedged_text = " ".join(
        parts[max((n for n in range(start + 1) if pattern(english.CONTRAST).match(parts[n])), default=0) :]
    )
    claim_hedges, sentence_hedges = (
        wording.hedges(claim, claim, claim),
        wording.hedges(clause, hedged_text, passage.message),
    )
    no_longer_true = entailment.is_past(clause) or says("CORRECTING", sentence) or wording.is_negated(clause)
    # A question still presupposes what it calls "my": "Can my dog eat this?" says that the user has a dog.
    presupposed = wording.is_question(clause) and not sentence_hedges & {"play", "condition", "hearsay", "past"}
    if (presupposed or not (no_longer_true or sentence_hedges - {"doubt"})) and entailment.is_owned(claim, clause):
        return None
    if entailment.is_past(claim):
        sentence_hedges -= {"past"}
    if wording.is_question(clause) or sentence_hedges - claim_hedges:
        return Reason.UNSUPPORTED
    # A claim may make explicit what the tense already says.
    claim_hedges -= {"past"} if entailment.is_past(clause) else {"plan"} if entailment.is_ahead(clause) else set()
    if not wanted <= sentence_stems or claim_hedges - sentence_hedges or end - start > len(wording.clauses(claim)):
        return Reason.UNVERIFIED
    if wording.situation_of(clause) - wording.situation_of(claim) and says("PREFERRING", claim):
        return Reason.UNVERIFIED
    if not entailment.agrees(
        claim_tokens, wording.unhedged(clause), " ".join(parts[:start]), tensed=not (claim_hedges | sentence_hedges)
    ):
        contradicts = wording.is_negated(clause) != wording.is_negated(claim)
        return Reason.UNSUPPORTED if contradicts else Reason.UNVERIFIED
    afterwards = (*parts[end:], passage.message[passage.end :].lstrip())
    other_people = wording.is_korean(claim) and wording.people(clause) - wording.people(claim)
    return Reason.UNVERIFIED if other_people or any(map(wording.takes_back, afterwards)) else None


def _asserting_part(shared: set[str], clause_stems: Sequence[set[str]]) -> tuple[int, int]:
    """The (start, end) of the shortest run of clauses that has all the `shared` stems. The last wins a tie."""
    best = 0, len(clause_stems)
    for start in (number for number, found in enumerate(clause_stems) if found & shared):
        seen: set[str] = set()
        for end in range(start, min(len(clause_stems), start + best[1] - best[0])):
            seen |= clause_stems[end] & shared
            if seen == shared:
                best = start, end + 1
                break
    return best
