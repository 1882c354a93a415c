"""Whether a clause that holds a claim's words also puts them together as the claim does.

The claim's words must come in the same order and play the same parts, and no word that the claim leaves out
may govern them. English is governed from the left ("I quit smoking"), Korean from the right ("담배를 끊었어요").
"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from turnkeeper.domain.languages import english, korean, pattern
from turnkeeper.memory import wording
from turnkeeper.memory.wording import Token
from turnkeeper.recall import hangul

_SELF = "<self>"
_RELATIONS = {word: line[0] for line in english.RELATIONS for word in line}
_PAST_FORMS = frozenset(form for _, *forms in english.IRREGULAR for form in forms)
_MOST_ALIGNMENTS = 50

Pairs = list[tuple[int, int]]
"""For each of the claim's content words: its index in the claim, and its index in the clause."""


def agrees(claim: str, clause: str, earlier: str) -> bool:
    """`earlier` is the part of the sentence before `clause`, which may hold its subject."""
    if wording.is_korean(claim):
        claimed, said = wording.tokens(claim), wording.tokens(clause)
        return any(_korean(claimed, said, pairs, wording.tokens(earlier)) for pairs in _alignments(claimed, said))
    claimed, said = _with_self(wording.tokens(claim)), _with_self(wording.tokens(clause))
    return any(_english(claimed, order, pairs) for order in _orders(said) for pairs in _alignments(claimed, order))


def _alignments(claimed: Sequence[Token], said: Sequence[Token]) -> Iterator[Pairs]:
    """For each place where the claim could start, the nearest match of each word after it."""
    wanted = [(index, token.stem) for index, token in enumerate(claimed) if token.stem]
    starts = (index for index, token in enumerate(said) if wanted and token.stem == wanted[0][1])
    for start in islice(starts, _MOST_ALIGNMENTS):
        rest = iter(range(start, len(said)))
        found = [next((at for at in rest if said[at].stem == stem), -1) for _, stem in wanted]
        if found[-1] < 0:
            return
        yield [(index, at) for (index, _), at in zip(wanted, found, strict=True)]


def _with_self(tokens: list[Token]) -> list[Token]:
    """Only the first mention counts: a claim says "their" where the user says "my" again."""
    first = next((n for n, t in enumerate(tokens) if t.word in english.SELF_SUBJECT + english.SELF_OTHER), None)
    return [token._replace(stem=_SELF) if index == first else token for index, token in enumerate(tokens)]


def _orders(said: list[Token]) -> Iterator[list[Token]]:
    """ "Green is my favourite colour" also reads the other way round."""
    yield said
    for index, (token, following) in enumerate(pairwise(said)):
        if token.word in ("is", "are") and following.stem == _SELF:
            yield [*said[index + 1 :], token, *said[:index]]


def _english(claimed: list[Token], said: list[Token], pairs: Pairs) -> bool:
    first, last = pairs[0][1], pairs[-1][1]
    if any(token.stem not in ("", _SELF) and not _is_time(token) for token in said[:first]):
        return False
    # A noun that follows at once is the real head: "a dog allergy" is no dog.
    head = said[last + 1] if last + 1 < len(said) else None
    if head and head.stem and not _is_time(head) and not head.word.endswith(("ed", "ly", "ing")):
        return False
    negated = wording.is_negated(_text(said[: last + 1]))
    if negated != wording.is_negated(_text(claimed)):
        return False
    for (claim_from, said_from), (claim_to, said_to) in pairwise([(-1, first - 1), *pairs]):
        asked, gap = claimed[claim_from + 1 : claim_to], said[said_from + 1 : said_to]
        speaker = said[said_from] if claim_from >= 0 and said[said_from].stem == _SELF else None
        if not _same_link(asked, gap, speaker, negated):
            return False
    verb = next(((c, s) for c, s in pairs if claimed[c].stem != _SELF), pairs[0])
    return _is_past(claimed, verb[0], perfect=False) <= _is_past(said, verb[1], perfect=True) and (
        _is_past(said, verb[1], perfect=False) <= _is_past(claimed, verb[0], perfect=True)
    )


def _same_link(asked: list[Token], gap: list[Token], speaker: Token | None, negated: bool) -> bool:
    """Whether `gap` leads to its next word as `asked` does in the claim. `speaker` is set if it starts at "I"."""
    if any(token.word in english.CONTRARY for token in gap):
        return False
    words, wanted = [token.word for token in gap], [token.word for token in asked]
    joins = [index for index, word in enumerate(words) if word in english.COORDINATORS]
    if joins and any(token.stem for token in gap[: joins[-1]]):
        # In "kiwi and latex", the second takes the place of the first. In "love cats and hate dogs", it does not.
        item = gap[joins[-1] + 1 :]
        if any(token.stem for token in item) or (negated and words[joins[-1]] == "and"):
            return False
        if speaker and speaker.word not in english.SELF_SUBJECT:
            return False
        gap = item if speaker or _relation(item) else gap[: joins[0]]
        words = [token.word for token in gap] + words[: joins[0]] * bool(speaker)
    elif speaker and any(token.stem and not _is_time(token) for token in gap):
        # After "I am a" or "I have a" come modifiers. After a bare "I" or "my" comes a verb or a subject.
        lead = words[: next(index for index, token in enumerate(gap) if token.stem)]
        if not set(lead).intersection(english.ARTICLES) or _relation(gap):
            return False
    if speaker and set(wanted).intersection(english.ARTICLES):
        # Being a nurse is not having one.
        kind = english.HAVING if set(wanted).intersection(english.HAVING) else english.BEING
        if not {speaker.word, *words}.intersection(kind):
            return False
    return _relation(gap) == _relation(asked)


def _relation(gap: Sequence[Token]) -> str | None:
    return next((_RELATIONS[token.word] for token in reversed(gap) if token.word in _RELATIONS), None)


def _is_time(token: Token) -> bool:
    return token.word.removesuffix("s") in english.TIME_WORDS or (token.word.isdigit() and len(token.word) == 4)


def _is_past(tokens: list[Token], index: int, *, perfect: bool) -> bool:
    """After "have" or "is", a past form reaches the present, and counts only if `perfect`."""
    word, before = tokens[index].word, {token.word for token in tokens[max(index - 2, 0) : index]}
    if not (word in _PAST_FORMS or (word.endswith("ed") and not word.endswith("eed"))):
        return False
    return perfect or (before.isdisjoint(english.BEING) and before.isdisjoint(("have", "has", "ve")))


def _text(tokens: Sequence[Token]) -> str:
    return " ".join(token.word for token in tokens).replace("n t ", "n't ")


def _korean(claimed: list[Token], said: list[Token], pairs: Pairs, earlier: list[Token]) -> bool:
    if wording.is_negated(_text(said)) != wording.is_negated(_text(claimed)):
        return False
    if any(token.stem for token in said[pairs[-1][1] + 1 :]) or hangul.is_past(said[-1].word) != hangul.is_past(
        claimed[-1].word
    ):
        return False
    # Korean leaves "I" out, so the subject is the last one named, in this clause or an earlier one.
    stems = {token.stem for token in claimed}
    for token in reversed([*earlier, *said[: pairs[0][1]]]):
        if pattern(korean.SELF).match(token.word):
            break
        if token.stem and token.stem not in stems and pattern(korean.SUBJECT).search(token.word):
            return False
    relations = [pattern(ending) for ending in korean.RELATIONS.values()]
    return all(bool(r.search(claimed[c].word)) == bool(r.search(said[s].word)) for c, s in pairs for r in relations)
