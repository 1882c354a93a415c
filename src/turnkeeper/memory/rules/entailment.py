"""Checks that a clause which contains a claim's words also puts them together as the claim does.

The claim's words must come in the same order and play the same parts, and no word that the claim leaves out may govern
them. English is governed from the left ("I quit smoking"), Korean from the right ("담배를 끊었어요").
"""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from turnkeeper.text import english, hangul, korean, wording
from turnkeeper.text.patterns import pattern
from turnkeeper.text.wording import Token

_SELF = "<self>"
_RELATIONS = {word: line[0] for line in english.RELATIONS for word in line}
_PAST_FORMS = frozenset(form for _, *forms in english.IRREGULAR for form in forms)
_MOST_ALIGNMENTS = 50

Pairs = list[tuple[int, int]]
"""For each of the claim's content words: its index in the claim, and its index in the clause."""


def agrees(claimed: list[Token], clause: str, earlier: str, *, tensed: bool) -> bool:
    """`earlier` is the sentence's text before `clause`, and may have its subject. If `tensed`, tenses must match."""
    said = wording.tokens(clause, claimed)
    if said == claimed:
        return True
    if wording.is_korean(clause):
        return _agrees_in_korean(claimed, said, wording.tokens(earlier), tensed)
    # A time word may stand anywhere in a sentence, so it is left out of the alignment.
    claimed = _with_self(
        [
            token._replace(stem="") if _is_time(token) and token.word.isalpha() else token
            for token in _without_time_prepositions(claimed)
        ]
    )
    orders = _orders(_with_self(_without_time_prepositions(said)))
    return any(
        _agrees_in_english(claimed, order, pairs, tensed) for order in orders for pairs in _alignments(claimed, order)
    )


def is_owned(claim: str, clause: str) -> bool:
    """Whether the claim is that the user has a thing which the clause calls "my thing"."""
    language = korean if wording.is_korean(claim) else english
    owning = pattern(language.OWNING).fullmatch(wording.normalise(claim))
    if not owning or wording.is_negated(claim) or not (thing := wording.content_stems(owning["thing"])):
        return False
    for owned in pattern(language.OWNED).finditer(clause):
        words = wording.tokens(owned["thing"])
        stems, after = (
            [token.stem for token in words[: len(thing)]],
            clause[owned.start("thing") :].split()[: len(thing)],
        )
        if (
            stems == thing
            and "'" not in " ".join(after)
            and not wording.people(" ".join(t.word for t in words[len(thing) :][:1]))
        ):
            return True
    return False


def is_past(text: str) -> bool:
    """Whether its main verb is in the past tense."""
    words = wording.tokens(text)
    if wording.is_korean(text):
        return any(hangul.is_past(token.word) for token in words[-3:])
    verb = next(
        (index for index, token in enumerate(words) if token.stem or token.word in ("was", "were", "had", "did")), 0
    )
    return bool(words) and (words[verb].word in ("was", "were", "had", "did") or _is_past(words, verb, perfect=False))


def is_ahead(text: str) -> bool:
    """Whether it speaks of something arranged for the future, as in "I'm flying" or "it starts"."""
    return bool(pattern(english.ARRANGED, korean.ARRANGED).search(text))


def _without_time_prepositions(tokens: list[Token]) -> list[Token]:
    """Drop each preposition before a time word, since it would be mistaken for the next noun's."""
    return [
        token
        for token, following in zip(tokens, [*tokens[1:], None], strict=True)
        if not (token.word in _RELATIONS and following and _is_time(following))
    ]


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
    """Give the first mention of the user the stem `_SELF`. Later ones differ: a claim says "their" for "my"."""
    first = next((n for n, t in enumerate(tokens) if t.word in english.SELF_SUBJECT + english.SELF_OTHER), None)
    return [token._replace(stem=_SELF) if index == first else token for index, token in enumerate(tokens)]


def _orders(said: list[Token]) -> Iterator[list[Token]]:
    """The clause as it is, and reversed around "is": "Green is my colour" also reads "my colour is green"."""
    yield said
    for index, (token, following) in enumerate(pairwise(said)):
        if token.word in ("is", "are") and following.stem == _SELF:
            yield [*said[index + 1 :], token, *said[:index]]


def _agrees_in_english(claimed: list[Token], said: list[Token], pairs: Pairs, tensed: bool) -> bool:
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
    for (claim_from, said_from), (claim_to, said_to) in pairwise(pairs):
        claim_gap, gap = claimed[claim_from + 1 : claim_to], said[said_from + 1 : said_to]
        speaker = said[said_from] if said[said_from].stem == _SELF else None
        if not _same_link(claim_gap, gap, speaker, negated):
            return False
    if not tensed:
        return True
    verb = next(((c, s) for c, s in pairs if claimed[c].stem != _SELF), pairs[0])
    return _is_past(claimed, verb[0], perfect=False) <= _is_past(said, verb[1], perfect=True) and (
        _is_past(said, verb[1], perfect=False) <= _is_past(claimed, verb[0], perfect=True)
    )


def _same_link(claim_gap: list[Token], gap: list[Token], speaker: Token | None, negated: bool) -> bool:
    """Whether the clause's words between two aligned words link them as the claim's `claim_gap` does.

    `speaker` is the first of the two words, if it refers to the user.
    """
    if any(token.word in english.CONTRARY for token in gap):
        return False
    words, wanted = [token.word for token in gap], [token.word for token in claim_gap]
    # In "my wife's boss lives in Geneva", it is not the wife who does.
    if words[:1] == ["s"] and not speaker and any(token.stem for token in gap):
        return False
    joins = [index for index, word in enumerate(words) if word in english.COORDINATORS]
    if joins and any(token.stem for token in gap[: joins[-1]]):
        # In "allergic to kiwi and latex", "allergic to" also applies to latex. In "love cats and hate dogs", "love"
        # does not apply to dogs.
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
    return _relation(gap) == _relation(claim_gap)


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


def _agrees_in_korean(claimed: list[Token], said: list[Token], earlier: list[Token], tensed: bool) -> bool:
    """Word order is free, so particles are compared instead, and only numbers must keep their order."""
    index_of = {token.stem: index for index, token in enumerate(said)}
    pairs = [(token, said[index_of[token.stem]]) for token in claimed if token.stem in index_of and token.stem]
    matched = [index_of[token.stem] for token, _ in pairs]
    if not matched or wording.is_negated(_text(said)) != wording.is_negated(_text(claimed)):
        return False
    tail = said[max(matched) :]
    if any(token.stem and not pattern(korean.AUXILIARY).match(token.word) for token in tail[1:]):
        return False
    if tensed and any(hangul.is_past(t.word) for t in tail) != any(hangul.is_past(t.word) for t in claimed[-2:]):
        return False
    numbers = [index_of[token.stem] for token, _ in pairs if token.stem.isdigit()]
    if numbers != sorted(numbers):
        return False
    # Korean leaves "I" out, so the subject is the last one named, in this clause or an earlier one.
    stems = {token.stem for token in claimed}
    for token in reversed([*earlier, *said[: max(matched)]]):
        if pattern(korean.SELF).match(token.word):
            break
        if token.stem and token.stem not in stems and pattern(korean.SUBJECT).search(token.word):
            return False
    # The thing that is liked is the subject of 좋다 but the object of 좋아하다, so its particle may differ.
    liking = pattern(korean.PREFERRING, korean.DISLIKING).search(_text(tail))
    return all(_same_part(ours.word, theirs.word, any_case=bool(liking)) for ours, theirs in pairs)


def _same_part(ours: str, theirs: str, *, any_case: bool) -> bool:
    if any(
        bool(pattern(ending).search(ours)) != bool(pattern(ending).search(theirs))
        for ending in korean.RELATIONS.values()
    ):
        return False
    # In 거북이 and 거북이를, the 이 is no particle.
    return (
        any_case
        or ours.startswith(theirs)
        or not any(
            pattern(a).search(x) and pattern(b).search(y)
            for a, b in korean.OPPOSED
            for x, y in ((ours, theirs), (theirs, ours))
        )
    )
