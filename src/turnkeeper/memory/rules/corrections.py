"""Reads a sentence as an explicit correction of a stored fact, and gives the fact as it now stands."""

import re

from turnkeeper.memory import values
from turnkeeper.memory.rules.statements import Fact, fact_in, language_of, plain, subjects, trimmed
from turnkeeper.text import hangul, korean, wording
from turnkeeper.text.patterns import loose, says


def is_explicit(sentence: str) -> bool:
    if wording.is_question(sentence) or says("BESIDES", sentence):
        return False
    return says("EXPLICIT", sentence) or says("NO_LONGER", sentence) or contrasts(sentence)


def contrasts(sentence: str) -> bool:
    return _contrast(sentence) is not None


def revise(old: str, sentence: str, *, adjacent: bool, alone: bool) -> str | None:
    """The text of `old` as the sentence corrects it, or None if the sentence does not.

    `adjacent` means that the user's previous message stated `old`, and `alone` that it said nothing else.
    """
    if not is_explicit(sentence):
        return None
    clauses, fact = wording.clauses(trimmed(sentence)), fact_in(old)
    if contrast := _contrast(sentence):
        return _contrasted(old, contrast, adjacent=adjacent, alone=alone)
    if says("NO_LONGER", clauses[0]) and wording.is_negated(clauses[0]) and not wording.is_negated(old):
        same = wording.content_stems(plain(old)) == wording.content_stems(plain(clauses[0])) and subjects(
            old
        ) == subjects(sentence)
        return trimmed(clauses[0]) if same else None
    if fact is None:
        return None
    # Korean leaves out "my" once it is understood.
    for restated in (trimmed(clauses[0]), f"{korean.MY} {trimmed(clauses[0])}"):
        if fact.exclusive and _differs(fact, fact_in(restated)):
            return restated
    return _with_bare_value(old, fact, clauses, sentence) if adjacent and alone else None


def _differs(old: Fact, new: Fact | None) -> bool:
    if new is None or new.topic != old.topic or new.value.casefold() == old.value.casefold():
        return False
    # "My daughter is 10 minutes late" gives no age.
    return not old.topic.endswith("number") or _unit(new.value) in ("", _unit(old.value))


def _contrast(sentence: str) -> re.Match[str] | None:
    return loose(language_of(sentence).CONTRASTING).fullmatch(trimmed(sentence))


def _contrasted(old: str, contrast: re.Match[str], *, adjacent: bool, alone: bool) -> str | None:
    """Apply a correction that names the old value: "Thursday, not Tuesday", "서울이 아니라 부산"."""
    rest, old_value = f"{contrast['before']}{contrast['after']}", contrast["old"]
    if (span := _only_span(old_value, old)) is None or wording.is_negated(old) or wording.is_negated(rest):
        return None
    if bare := loose(language_of(rest).BARE_VALUE).fullmatch(plain(rest)):
        kind = values.kind_of(old_value)
        fits = adjacent and kind == values.kind_of(bare["new"]) and (kind or alone)
        return _spliced(old, span, bare["new"]) if fits else None
    # Otherwise it must be the old statement over again, with one value in the place of the other.
    old_stems, new_stems = (
        wording.content_stems(plain(f"{old[: span[0]]} {old[span[1] :]}")),
        wording.content_stems(plain(rest)),
    )
    return (
        rest
        if old_stems
        and set(old_stems) < set(new_stems)
        and len(new_stems) <= len(old_stems) + 2
        and subjects(old) == subjects(rest)
        else None
    )


def _with_bare_value(old: str, fact: Fact, clauses: list[str], sentence: str) -> str | None:
    """Apply a correction that gives only the new value: "It's 40 now", "I renamed it Clover"."""
    for clause in clauses:
        bare = loose(language_of(clause).BARE_VALUE).fullmatch(plain(clause))
        if not bare or (bare["new"] == plain(clause) and not says("MISTAKEN", sentence)):
            continue
        kind = values.kind_of(fact.value)
        if bare["naming"]:
            fits = fact.topic.startswith("my ") and fact.topic.endswith((" name", "이름"))
        else:
            # "It's 11 now, I should sleep" is about the time, so the value must be in the last clause. And people do
            # not call their age "it".
            about_it = fact.topic.startswith("my ") or (fact.exclusive and says("MISTAKEN", sentence))
            fits = about_it and clause is clauses[-1] and bool(kind) and kind == values.kind_of(bare["new"])
            fits = fits and (kind == "name" or _unit(fact.value) == _unit(bare["new"]))
        if fits and bare["new"] != fact.value and (span := _only_span(fact.value, old)):
            return _spliced(old, span, bare["new"])
    return None


def _unit(value: str) -> str:
    return re.sub(r"^\D*[\d.,:/-]*", "", value)


def _only_span(value: str, text: str) -> tuple[int, int] | None:
    matches = list(re.finditer(rf"(?<![a-z0-9가-힣]){re.escape(value)}(?![a-z0-9+#])", text, re.IGNORECASE))
    return matches[0].span() if len(matches) == 1 else None


def _spliced(text: str, span: tuple[int, int], value: str) -> str:
    """`text` with `value` in place of `span`. A Korean particle that follows is changed to agree with the value."""
    rest = text[span[1] :]
    for after_consonant, after_vowel in korean.ALTERNATING if "가" <= value[-1] <= "힣" else ():
        if found := re.match(rf"(?:{after_consonant}|{after_vowel})(?![가-힣])", rest):
            rest = (after_consonant if hangul.ends_in_consonant(value) else after_vowel) + rest[found.end() :]
            break
    return text[: span[0]] + value + rest
