"""Cuts a message down to the whole sentences that bear on a query."""

from collections.abc import Iterable, Set
from itertools import pairwise
from typing import NamedTuple

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import UNKNOWN_OWNER, OwnerCache
from turnkeeper.recall import passages
from turnkeeper.recall.passages import TermWeights
from turnkeeper.text import disclosure, english, korean, wording
from turnkeeper.text.patterns import pattern, says
from turnkeeper.text.terms import key_of, passage_spans, search_words, sentences, terms_of

GAP = " … "
_FIRST_PERSON = frozenset(english.FIRST_PERSON + korean.FIRST_PERSON)
_PLEASANTRIES = frozenset(map(key_of, disclosure.PLEASANTRIES))
# What a sentence counts for beside the query's terms, which add up to 1: for being the speaker's statement about
# themselves, and for standing next to a sentence that is kept.
_OWN_STATEMENT, _ADJACENT = 0.06, 0.03
# A line of code repeats names without saying anything of them. A sentence must add this share of what the best gave.
_FOR_CODE, _LEAST_SHARE = 0.4, 0.1
_MOST_WEIGHED = 24
# In words. A longer sentence with a "not" in it is a statement of its own.
_SHORT = 8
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
    bound: bool
    """Whether it answers, denies or takes back the sentence before it. Neither is then quoted without the other."""
    frames: bool
    """Whether it says that what follows is made up, or is someone else's."""


_sentences: OwnerCache[list[_Sentence]] = OwnerCache(3_000_000)


def cut(text: str, weights: TermWeights, characters: int, speakers: Set[int]) -> str:
    """About so many characters of it, in order. `speakers` are the keys of people's names, which greetings hold."""
    found = _split(text)
    if len(found) < 2:
        return text[found[0].start : found[0].end] if found else ""
    matched = [dict(sorted([weights[key] for key in each.keys.intersection(weights)])) for each in found]
    telling = [
        at
        for at, each in enumerate(found)
        if matched[at] or each.bound or (each.content - speakers and (each.first_person or not each.asks))
    ] or list(range(len(found)))
    kept = sorted({each for at in telling for each in _bound_to(found, at)})
    if _length(found, kept) > characters:
        kept = _best(found, matched, telling, characters)
    parts = [text[found[kept[0]].start : found[kept[0]].end]]
    for before, at in pairwise(kept):
        between = text[found[before].end : found[at].start] if at == before + 1 else GAP
        parts += [between, text[found[at].start : found[at].end]]
    return "".join(parts)


def ending(text: str, characters: int) -> str:
    """The last sentences, where a message asks its question and lists the choices."""
    found = _split(text)
    start = next(
        (each.start for each in found if len(text) - each.start <= characters), found[-1].start if found else 0
    )
    return text[start:].strip()


def says_nothing(text: str, speakers: Set[int]) -> bool:
    return not any(each.content - speakers or each.bound for each in _split(text))


def _best(found: list[_Sentence], matched: list[dict[int, float]], among: list[int], characters: int) -> list[int]:
    """Each pick is the sentence that adds most. A term that is already quoted counts for a quarter."""
    chosen, seen = set[int](), set[int]()

    def worth(at: int) -> float:
        terms = sum([weight / 4 if term in seen else weight for term, weight in matched[at].items()])
        if not found[at].prose:
            return terms * _FOR_CODE
        own, adjacent = found[at].first_person and not found[at].asks, at - 1 in chosen or at + 1 in chosen
        return terms + own * _OWN_STATEMENT + adjacent * _ADJACENT

    left = sorted(among, key=lambda at: -worth(at))[:_MOST_WEIGHED]
    least = worth(left[0]) * _LEAST_SHARE
    while left:
        best = max(left, key=lambda at: (worth(at), -at))
        if chosen and worth(best) <= least:
            break
        frame = next((at for at in reversed(range(best)) if found[at].frames), best)
        taken = {frame, *_bound_to(found, best)} - chosen
        characters -= _length(found, taken)
        chosen.update(taken)
        seen.update(matched[best])
        left = [at for at in left if at not in chosen and found[at].end - found[at].start <= characters]
    return sorted(chosen)


def _bound_to(found: list[_Sentence], at: int) -> range:
    """The sentence, with the one that it answers or denies and the two at most that do so to it."""
    first, last = at - (at > 0 and found[at].bound), at
    while last + 1 < len(found) and found[last + 1].bound and last < at + 2:
        last += 1
    return range(first, last + 1)


def _length(found: list[_Sentence], chosen: Iterable[int]) -> int:
    return sum(found[at].end - found[at].start for at in chosen)


def _split(text: str) -> list[_Sentence]:
    if (found := _sentences.get(UNKNOWN_OWNER, text)) is not None:
        return found
    found = []
    for sentence in pacing.paced(sentences(text)):
        offset, whole = sentence.start(), sentence[0]
        long = len(whole) > 2 * passages.CHARACTERS
        for start, end in passage_spans(whole, passages.CHARACTERS) if long else [(0, len(whole))]:
            found.append(_read(whole[start:end], offset + start, after_a_question=bool(found and found[-1].asks)))
    return _sentences.put(UNKNOWN_OWNER, text, found, len(text) + 100)


def _read(sentence: str, start: int, *, after_a_question: bool) -> _Sentence:
    words, asks = search_words(sentence), sentence.endswith(("?", "？"))
    prose, short = not pattern(_CODE).search(sentence), len(words) <= _SHORT
    answers = after_a_question and not asks and (len(words) <= _SHORT // 2 or says("ANSWERING", sentence))
    denies = prose and (
        wording.takes_back(sentence) or (short and (wording.is_negated(sentence) or wording.is_play(sentence)))
    )
    return _Sentence(
        start=start,
        end=start + len(sentence),
        keys=passages.keys_in(sentence, words),
        content=frozenset(key_of(term) for word in words for term in terms_of(word)) - _PLEASANTRIES,
        asks=asks,
        first_person=not _FIRST_PERSON.isdisjoint(words),
        prose=prose,
        bound=answers or denies,
        frames=prose and says("INTRODUCING", sentence),
    )
