"""Cuts a message down to the whole sentences that bear on a query."""

from collections.abc import Set
from itertools import pairwise
from typing import NamedTuple

from turnkeeper.domain.cache import UNKNOWN_OWNER, OwnerCache
from turnkeeper.recall import passages
from turnkeeper.recall.passages import TermWeights
from turnkeeper.text import disclosure, english, korean, wording
from turnkeeper.text.patterns import pattern
from turnkeeper.text.terms import key_of, passage_spans, search_words, sentences, terms_of

GAP = " … "
_FIRST_PERSON = frozenset(english.FIRST_PERSON + korean.FIRST_PERSON)
_PLEASANTRIES = frozenset(map(key_of, disclosure.PLEASANTRIES))
# What a sentence counts for beside the query's terms, which add up to 1: for being the speaker's statement about
# themselves, and for standing next to a sentence that is kept.
_OWN_STATEMENT, _ADJACENT = 0.06, 0.03
# A line of code repeats names without saying anything of them. A sentence must add this share of what the best gave.
_FOR_CODE, _LEAST_SHARE = 0.4, 0.1
_CODE = r"^(?://|#|```|<)|[{};]$|\w\(.*\)$|\w [+-]?= "


class _Sentence(NamedTuple):
    start: int
    end: int
    keys: frozenset[int]
    content: frozenset[int]
    """Its terms that are no pleasantries."""
    asks: bool
    first_person: bool
    prose: bool
    qualifies: bool
    """Whether it may deny or take back the sentence before it, as "Not really." does."""


_sentences: OwnerCache[list[_Sentence]] = OwnerCache(3_000_000)


def cut(text: str, weights: TermWeights, characters: int, speakers: Set[int]) -> str:
    """About so many characters of it, in order. `speakers` are the keys of people's names, which greetings hold."""
    found = _split(text)
    if len(found) < 2:
        return text[found[0].start : found[0].end] if found else ""
    matched = [dict(sorted(weights[key] for key in each.keys.intersection(weights))) for each in found]
    telling = [
        at
        for at, each in enumerate(found)
        if matched[at] or each.qualifies or (each.content - speakers and (each.first_person or not each.asks))
    ] or list(range(len(found)))
    if sum(found[at].end - found[at].start for at in telling) > characters:
        telling = _best(found, matched, telling, characters)
    parts = [text[found[telling[0]].start : found[telling[0]].end]]
    for before, at in pairwise(telling):
        parts += [
            text[found[before].end : found[at].start] if at == before + 1 else GAP,
            text[found[at].start : found[at].end],
        ]
    return "".join(parts)


def ending(text: str, characters: int) -> str:
    """The last sentences, where a message asks its question and lists the choices."""
    found = _split(text)
    start = next(
        (each.start for each in found if len(text) - each.start <= characters), found[-1].start if found else 0
    )
    return text[start:].strip()


def says_nothing(text: str, speakers: Set[int]) -> bool:
    return not any(each.content - speakers or each.qualifies for each in _split(text))


def _best(found: list[_Sentence], matched: list[dict[int, float]], among: list[int], characters: int) -> list[int]:
    """Each pick is the sentence that adds most. A term that is already quoted counts for a quarter."""
    chosen, seen = set[int](), set[int]()

    def worth(at: int) -> float:
        terms = sum(weight * (0.25 if term in seen else 1) for term, weight in matched[at].items())
        own = found[at].first_person and not found[at].asks
        adjacent = at - 1 in chosen or at + 1 in chosen
        return terms + own * _OWN_STATEMENT + adjacent * _ADJACENT if found[at].prose else terms * _FOR_CODE

    left = sorted(among, key=lambda at: -worth(at))[:24]
    least = worth(left[0]) * _LEAST_SHARE
    while left:
        best = max(left, key=lambda at: (worth(at), -at))
        left.remove(best)
        if chosen and (found[best].end - found[best].start > characters or worth(best) <= least):
            continue
        taken = [best, best + 1] if best + 1 < len(found) and found[best + 1].qualifies else [best]
        characters -= sum(found[at].end - found[at].start for at in taken if at not in chosen)
        chosen.update(taken)
        seen.update(matched[best])
    return sorted(chosen)


def _split(text: str) -> list[_Sentence]:
    if (found := _sentences.get(UNKNOWN_OWNER, text)) is not None:
        return found
    found = []
    for sentence in sentences(text):
        whole = [(0, len(sentence[0]))]
        for start, end in (
            passage_spans(sentence[0], passages.CHARACTERS) if len(sentence[0]) > 2 * passages.CHARACTERS else whole
        ):
            part = sentence[0][start:end]
            words = search_words(part)
            content = frozenset(key_of(term) for word in words for term in terms_of(word)) - _PLEASANTRIES
            qualifies = len(words) <= 8 and (
                wording.takes_back(part) or wording.is_negated(part) or wording.is_play(part)
            )
            flags = (
                part.endswith(("?", "？")),
                not _FIRST_PERSON.isdisjoint(words),
                not pattern(_CODE).search(part),
                qualifies,
            )
            found.append(
                _Sentence(sentence.start() + start, sentence.start() + end, passages.keys_in(part), content, *flags)
            )
    return _sentences.put(UNKNOWN_OWNER, text, found, len(text) + 100)
