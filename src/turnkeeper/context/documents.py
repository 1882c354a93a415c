"""Cuts a document that does not fit down to the passages that bear on the message."""

import math
from collections import Counter
from itertools import pairwise

from turnkeeper.context.tokens import CountTokens
from turnkeeper.text import stemmers
from turnkeeper.text.terms import key_of, passage_spans, search_words, terms_of

_GAP = "\n[…]\n"
# A passage is measured in bytes, which follow its tokens more closely than characters do.
_BYTES, _QUESTION_CHARACTERS = 400, 4000
# A passage inherits this share of its neighbour's score: a heading or a question is answered by what follows it.
_FROM_BEFORE, _FROM_AFTER = 0.5, 0.25


def relevant_part(text: str, question: str, tokens: int, count: CountTokens) -> str | None:
    """The best passages in their own order, with each gap marked. None if no passage has a word of the question."""
    words = search_words(question[-_QUESTION_CHARACTERS:])
    languages = stemmers.languages_of(set(search_words(text[:_QUESTION_CHARACTERS])))
    if not (asked := _features(question[-_QUESTION_CHARACTERS:], words, languages)):
        return None
    spans = passage_spans(text, _BYTES * len(text) // len(text.encode()))
    held = [asked & _features(text[start:end], search_words(text[start:end]), languages) for start, end in spans]
    passages_with = Counter(feature for features in held for feature in features)
    if not passages_with:
        return None
    own = [
        math.fsum(math.log((len(spans) + 1) / (passages_with[each] + 0.5)) for each in features) for features in held
    ]
    scores = [
        round(score + _FROM_BEFORE * before + _FROM_AFTER * after, 6)
        for score, before, after in zip(own, [0, *own], [*own[1:], 0], strict=False)
    ]
    chosen, left, gap = list[int](), tokens - count(_GAP), count(_GAP)
    for at in sorted(range(len(spans)), key=lambda at: -scores[at]):
        if (cost := count(text[slice(*spans[at])]) + gap) > left:
            break
        chosen.append(at)
        left -= cost
    # The tokens of a whole need not be the sum of its parts'.
    while chosen and count(joined := _joined(text, spans, sorted(chosen))) > tokens:
        chosen.pop()
    return joined if chosen else None


def _features(text: str, words: list[str], languages: list[str]) -> set[object]:
    """Its terms, their stems in other languages, and pairs of terms, which tell "clause 350" from "350 days"."""
    terms = [key_of(term) for word in words for term in terms_of(word)]
    return {*terms, *pairwise(terms), *(key for keys in stemmers.stems_in(text, languages).values() for key in keys)}


def _joined(text: str, spans: list[tuple[int, int]], chosen: list[int]) -> str:
    parts = [_GAP.lstrip() if chosen[0] else ""]
    for before, at in zip([chosen[0], *chosen], chosen, strict=False):
        between = "" if at == before else text[spans[before][1] : spans[at][0]] if at == before + 1 else _GAP
        parts += [between, text[slice(*spans[at])]]
    return "".join(parts) + (_GAP.rstrip() if chosen[-1] < len(spans) - 1 else "")
