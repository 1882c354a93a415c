"""The gate for claims that nobody confirmed. It is deterministic, and when it cannot tell it says so.

A claim is active only if a sentence in the user's own words asserts it, and its confidence is high enough.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.domain.languages import english, korean, pattern
from turnkeeper.domain.memory import Status
from turnkeeper.domain.plan import Reason
from turnkeeper.memory import wording
from turnkeeper.recall.terms import fold, sentences

_NAMES_AND_NUMBERS = re.compile(r"(?<=\s)[A-Z]\w+|\b\d[\da-z]*")
_LONGEST_QUOTE = 600


class Verdict(NamedTuple):
    status: Status
    reason: Reason | None = None
    quote: str | None = None
    source: int | None = None
    """Which of the sources holds the quote."""


def judge(claim: str, quote: str | None, sources: Sequence[str], confidence: float, threshold: float) -> Verdict:
    """`sources` are the texts of the cited messages that the user wrote, oldest first."""
    if not sources:
        return Verdict(Status.REJECTED, Reason.NO_PROVENANCE)
    wanted = set(wording.meaning(claim))
    passages = [(number, text) for number, source in enumerate(sources) for text in _passages(source, quote)]
    if not passages or not wanted:
        return Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    # Of two sentences that match equally, the later one is the user's last word.
    number, sentence = max(reversed(passages), key=lambda found: len(wanted.intersection(wording.meaning(found[1]))))
    reason = _objection(claim, wanted, sentence)
    if reason is Reason.UNSUPPORTED:
        return Verdict(Status.REJECTED, reason)
    if reason is None and confidence < threshold:
        reason = Reason.LOW_CONFIDENCE
    return Verdict(Status.UNCERTAIN if reason else Status.ACTIVE, reason, sentence[:_LONGEST_QUOTE], number)


def _passages(source: str, quote: str | None) -> list[str]:
    """The user's own sentences or, given a quote, the whole sentences around each place where it occurs."""
    own = wording.own_words(source)
    found = sentences(own)
    if quote is None:
        return [sentence[0] for sentence in found]
    places = re.finditer(r"\s+".join(map(re.escape, quote.split())), own, re.IGNORECASE)
    return [
        " ".join(sentence[0] for sentence in found if sentence.start() < place.end() and place.start() < sentence.end())
        for place, _ in zip(places, range(8), strict=False)
    ]


def _objection(claim: str, wanted: set[str], sentence: str) -> Reason | None:
    said = set(wording.meaning(sentence))
    particulars = set(wording.meaning(" ".join(_NAMES_AND_NUMBERS.findall(claim))))
    if not wanted & said or not particulars <= said:
        return Reason.UNSUPPORTED
    clause = _asserting_part(wanted & said, sentence)
    if wording.is_question(clause) or wording.hedges(clause, sentence) - wording.hedges(claim, claim):
        return Reason.UNSUPPORTED
    if wording.is_negated(clause) != wording.is_negated(claim):
        return Reason.UNSUPPORTED if wanted <= said else Reason.UNVERIFIED
    if wording.people(clause) - wording.people(claim):
        return Reason.UNVERIFIED
    if not wanted <= said or wording.hedges(claim, claim) - wording.hedges(clause, sentence):
        return Reason.UNVERIFIED
    in_clause = wording.meaning(clause)
    # Whatever opens the clause governs it: another subject, or a verb such as "quit" or "doubt".
    if in_clause[0] not in wanted or _reordered(wording.meaning(claim), in_clause, particulars):
        return Reason.UNVERIFIED
    about_user = pattern(english.THE_USER, english.FIRST_PERSON).search(fold(claim))
    # Korean leaves out "I" as a matter of course.
    speaks_of_self = pattern(english.FIRST_PERSON, korean.THE_USER, "[가-힣]").search(fold(sentence))
    return Reason.UNVERIFIED if about_user and not speaks_of_self else None


def _asserting_part(shared: set[str], sentence: str) -> str:
    """The shortest run of clauses that holds the claim's words."""
    parts = wording.clauses(sentence)
    held = [shared.intersection(wording.meaning(part)) for part in parts]
    best = 0, len(parts)
    for start in (n for n, found in enumerate(held) if found):
        seen: set[str] = set()
        for end in range(start, min(len(parts), start + best[1] - best[0], start + 8)):
            seen |= held[end]
            if seen == shared:
                best = start, end + 1
                break
    return ", ".join(parts[best[0] : best[1]])


def _reordered(claimed: list[str], said: list[str], particulars: set[str]) -> bool:
    """Whether names or numbers changed places: "from Seoul to Busan" is not "from Busan to Seoul"."""
    first, second = ([word for word in dict.fromkeys(order) if word in particulars] for order in (claimed, said))
    return first != second
