"""The gate for claims that nobody confirmed. It is deterministic, and when it cannot tell it says so.

A claim is active only if a sentence in the user's own words asserts it, and its confidence is high enough.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from turnkeeper.domain.memory import Status
from turnkeeper.domain.plan import Reason
from turnkeeper.memory import alignment, wording
from turnkeeper.recall.terms import sentences

_NAMES_AND_NUMBERS = re.compile(r"(?<=\s)[A-Z]\w+|\b\d[\d,a-z]*")
_LONGEST_QUOTE = 600
# Nobody asserts a fact in a longer sentence, and reading one closely would be slow.
_LONGEST_SENTENCE = 2000
_MOST_PLACES = 8


class Verdict(NamedTuple):
    status: Status
    reason: Reason | None = None
    quote: str | None = None
    source: int | None = None
    """Which of the sources holds the quote."""


class _Passage(NamedTuple):
    source: int
    text: str
    end: int
    message: str
    """The user's own words in the whole source."""


def judge(claim: str, quote: str | None, sources: Sequence[str], confidence: float, threshold: float) -> Verdict:
    """`sources` are the texts of the cited messages that the user wrote, oldest first."""
    if not sources:
        return Verdict(Status.REJECTED, Reason.NO_PROVENANCE)
    wanted = set(wording.meaning(claim))
    passages = [passage for number, source in enumerate(sources) for passage in _passages(number, source, quote)]
    if not passages or not wanted:
        return Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    # Of two sentences that match equally, the later one is the user's last word.
    best = max(reversed(passages), key=lambda passage: len(wanted.intersection(wording.meaning(passage.text))))
    objections = {_objection(claim, wanted, reading, best) for reading in wording.readings(best.text)}
    if objections == {Reason.UNSUPPORTED}:
        return Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    reason = Reason.UNVERIFIED if None not in objections else Reason.LOW_CONFIDENCE if confidence < threshold else None
    return Verdict(Status.UNCERTAIN if reason else Status.ACTIVE, reason, best.text[:_LONGEST_QUOTE], best.source)


def _passages(number: int, source: str, quote: str | None) -> Iterator[_Passage]:
    """The user's own sentences or, given a quote, the whole sentences around each place where it occurs."""
    own = wording.own_words(source)
    spans = [sentence.span() for sentence in sentences(own)]
    if quote is not None:
        places = islice(re.finditer(r"\s+".join(map(re.escape, quote.split())), own, re.IGNORECASE), _MOST_PLACES)
        around = ([span for span in spans if span[0] < at.end() and at.start() < span[1]] for at in places)
        spans = [(touched[0][0], touched[-1][1]) for touched in around if touched]
    for start, end in spans:
        if end - start <= _LONGEST_SENTENCE:
            yield _Passage(number, own[start:end], end, own)


def _objection(claim: str, wanted: set[str], sentence: str, passage: _Passage) -> Reason | None:
    """UNSUPPORTED if the sentence says otherwise or says nothing of it; UNVERIFIED if that cannot be told."""
    if wording.is_korean(claim) != wording.is_korean(sentence):
        return Reason.UNVERIFIED
    said = set(wording.meaning(sentence))
    if not wanted & said or not said.issuperset(wording.meaning(" ".join(_NAMES_AND_NUMBERS.findall(claim)))):
        return Reason.UNSUPPORTED
    parts = wording.clauses(sentence)
    start, end = _asserting_part(wanted & said, parts)
    clause = " ".join(parts[start:end])
    claimed, stated = wording.hedges(claim, claim, claim), wording.hedges(clause, sentence, passage.message)
    if wording.is_question(clause) or stated - claimed:
        return Reason.UNSUPPORTED
    if not wanted <= said or claimed - stated or end - start > len(wording.clauses(claim)):
        return Reason.UNVERIFIED
    if not alignment.agrees(claim, clause, " ".join(parts[:start])):
        contradicts = wording.is_negated(clause) != wording.is_negated(claim)
        return Reason.UNSUPPORTED if contradicts else Reason.UNVERIFIED
    afterwards = (*parts[end:], passage.message[passage.end :].lstrip())
    if any(map(wording.takes_back, afterwards)) or (
        wording.is_korean(claim) and wording.people(clause) - wording.people(claim)
    ):
        return Reason.UNVERIFIED
    return None


def _asserting_part(shared: set[str], parts: Sequence[str]) -> tuple[int, int]:
    """The shortest run of clauses that holds the claim's words, and of several the last."""
    held = [shared.intersection(wording.meaning(part)) for part in parts]
    best = 0, len(parts)
    for start in (number for number, found in enumerate(held) if found):
        seen: set[str] = set()
        for end in range(start, min(len(parts), start + best[1] - best[0])):
            seen |= held[end]
            if seen == shared:
                best = start, end + 1
                break
    return best
