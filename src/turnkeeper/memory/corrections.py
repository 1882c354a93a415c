"""Reads a sentence as a correction of an earlier statement, and gives the fact as it now stands.

A wrong correction both retires a true fact and invents another, so each form asks for two things: words that
say something changed, and a tight fit with the old statement. Both must be short and plain.
"""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from turnkeeper.domain.languages import english, korean
from turnkeeper.memory import alignment, statements, wording
from turnkeeper.memory.statements import contradicts, either, language_of, loose, plain, subjects, trimmed
from turnkeeper.recall import hangul

_TIME = frozenset(wording.meaning(" ".join(english.TIME_WORDS)))
_GENERIC = frozenset(wording.meaning(" ".join(english.GENERIC + korean.GENERIC)))
# In content words. Longer statements share words with too much else.
_LONGEST_OLD, _LONGEST_NEW = 8, 12
# In words. Only in a message this short can a bare value be a correction.
_SHORT_MESSAGE = 16


class Revision(NamedTuple):
    content: str
    strength: int
    """Of several statements that a sentence could correct, it corrects the strongest."""


class _Old(NamedTuple):
    text: str
    words: list[str]
    """Its content words in order, without those of time."""
    adjacent: bool


class _New(NamedTuple):
    text: str
    clauses: tuple[str, ...]
    cued: bool
    """Whether it has a word of correction itself, rather than in a sentence beside it."""
    brief: bool
    message: str


def is_correcting(text: str) -> bool:
    return bool(either("CORRECTING").search(text))


def may_correct(sentence: str, message: str) -> bool:
    return _read(sentence, message) is not None


def revise(old: str, sentence: str, *, adjacent: bool, message: str = "") -> Revision | None:
    """What `old` becomes if `sentence` corrects it. `adjacent` is whether `old` was only just said."""
    if (new := _read(sentence, message or sentence)) is None:
        return None
    words = _words(plain(old))
    # "It" or "she" may be whomever the old statement was about.
    if len(words) > _LONGEST_OLD or (subjects(old) != subjects(new.text) and (subjects(new.text) or not adjacent)):
        return None
    earlier = _Old(trimmed(old), words, adjacent)
    for clause in reversed(new.clauses):
        if contradicts(old, clause):
            # "I moved from Seoul to Busan" would keep the old value in the new fact.
            return Revision(
                (_withdrawal(earlier._replace(adjacent=True), new) or Revision(trimmed(clause), 0)).content, 9
            )
    if not words or not either("CORRECTABLE").search(plain(old)) or either("VAGUE").search(old):
        return None
    if alignment.is_past(plain(old)) or wording.hedges(old, old, old) - {"plan"}:
        # What happened stays so, unless the user has only just misreported it.
        found = (
            _withdrawal(earlier, new) or _anaphora(earlier, new)
            if adjacent and either("MISTAKEN").search(new.message)
            else None
        )
    elif new.cued and (adjacent or not set(words).isdisjoint(_words(new.text))):
        found = (
            _withdrawal(earlier, new) or _update(earlier, new) or _restatement(earlier, new) or _ending(earlier, new)
        )
        found = found or _anaphora(earlier, new)
    else:
        found = _update(earlier, new) or _anaphora(earlier, new) if new.brief else None
    return found if found and not statements.repeats(old, found.content) else None


@lru_cache(maxsize=256)
def _read(sentence: str, message: str) -> _New | None:
    brief, cued = len(message.split()) <= _SHORT_MESSAGE, is_correcting(sentence)
    if not cued and not (brief and either("MISTAKEN").search(message)):
        return None
    clauses = wording.clauses(sentence)
    said = tuple(
        clause for clause in clauses if statements.is_asserted(clause, sentence, message, allowing=("past", "plan"))
    )
    text = trimmed(sentence if len(said) == len(clauses) else " ".join(said))
    return _New(text, said, cued, brief, message) if text and len(_words(text)) <= _LONGEST_NEW else None


def _withdrawal(old: _Old, new: _New) -> Revision | None:
    """It names the value that goes: "Thursday, not Tuesday", "from Basic to Pro", "서울이 아니라 부산"."""
    for found in _matches("WITHDRAWING", plain(new.text)):
        gone, given = set(wording.meaning(found["old"])), found.groupdict().get("new")
        if not gone or not gone <= set(wording.meaning(old.text)) or wording.is_negated(old.text):
            continue
        rest = f"{found.string[: found.start('old')]} {found.string[found.end('old') :]}"
        others = set(old.words) - gone
        shared = others.intersection(_words(rest))
        swapped = _swap(old.text, found["old"], given) if given else _swap_by_kind(old.text, rest, gone)
        if swapped and (shared or old.adjacent or (given and len(others) <= 3 and _is_value(old.text, gone))):
            return Revision(swapped, 5 + len(shared))
        if (shared and 2 * len(shared) >= len(others)) or (old.adjacent and new.brief and len(_words(rest)) <= 3):
            return Revision(new.text, 5 + len(shared))
    return None


def _ending(old: _Old, new: _New) -> Revision | None:
    """It says that the fact is over: "I don't drink coffee any more", "I used to run", "담배 끊었어"."""
    known, everything = set(old.words), set(wording.meaning(old.text))
    for found in _matches("ENDING", new.text):
        named = wording.meaning(" ".join(filter(None, (found["old"], found.groupdict().get("verb")))))
        gone = [word for word in named if word not in _TIME and (word in known or word not in _GENERIC)]
        # "I don't work on Fridays any more" ends only what was said of Fridays.
        if not gone or not _TIME.intersection(named) <= everything:
            continue
        # Either all of it is there, or the old statement says little more than its object: "I love coffee".
        thing = set(gone[:-1] if wording.is_korean(new.text) else gone[1:]) or set(gone)
        whole = len(gone) > 1 and known.issuperset(gone)
        nearly = thing <= known and len(known - set(gone)) <= 1
        brief = len(known) <= 4 and thing <= set(wording.meaning(loose(english.PLACING).split(old.text)[0]))
        if (whole or nearly or (brief and not _subject_of(old))) and wording.is_negated(old.text) == wording.is_negated(
            found["old"]
        ):
            return Revision(new.text, 4 + whole)
    return None


def _update(old: _Old, new: _New) -> Revision | None:
    """It names the thing that changed: "My locker is 40 now", "I changed my plan to Pro", "차를 그랜저로 바꿨어"."""
    for found in _matches("UPDATING", *map(plain, new.clauses), plain(new.text)):
        changed, given = bool(found.groupdict().get("sure")), found["new"]
        subject = [word for word in wording.meaning(found["subject"]) if word in old.words or word not in _GENERIC]
        # Unless a verb says that it changed, the old statement must be about that very subject.
        if not subject or not set(subject) <= set(old.words if changed else old.words[: len(subject) + 1]):
            continue
        if not changed and not (
            _subject_of(old) <= {*subject, *_GENERIC} and (_means_now(new) or either("MISTAKEN").search(new.message))
        ):
            continue
        if wording.is_negated(given) or set(wording.meaning(given)) <= set(wording.meaning(old.text)):
            continue
        strength = 2 + len(subject) + (old.words[0] in subject)
        if len(_beside_values(given, old)) <= 2 and (swapped := _swap_by_kind(old.text, given)):
            return Revision(swapped, strength + 1)
        # A number or a colour is replaced only by another: a cat's food is not its age.
        if either("ATTRIBUTES").search(found["subject"]) or (changed and _kinds(old.text) - {"name"} <= _kinds(given)):
            return Revision(new.text, strength)
    return None


def _restatement(old: _Old, new: _New) -> Revision | None:
    """It is the old statement again with another value, and a word for "now": "이제 게임 회사에 다닙니다"."""
    if not _means_now(new) or wording.is_negated(old.text) or loose(english.STATE).match(plain(old.text)):
        return None
    end = -1 if wording.is_korean(old.text) else 0
    for clause in (part for whole in new.clauses for part in loose(english.AND).split(whole)):
        words = _words(plain(clause))
        shared, fresh = set(words).intersection(old.words), set(words).difference(old.words)
        same_verb = bool(words) and (words[end] == old.words[end] or (end and words[0] == old.words[0]))
        replaces = same_verb and 0 < len(fresh) <= 3 and len(shared) < len(set(old.words)) <= 2 * len(shared) + 1
        joins = either("ADDITIVE").search(clause) and not either("INSTEAD").search(new.text)
        fits = _kinds(old.text) - {"name"} <= _kinds(clause) and _linking(old.text) == _linking(clause)
        if replaces and fits and not joins and not wording.is_negated(clause) and not alignment.is_past(plain(clause)):
            return Revision(new.text, 2 + len(shared))
    return None


def _anaphora(old: _Old, new: _New) -> Revision | None:
    """It gives only the new value, straight after the old: "It's 40 now", "sorry, I meant Thursday", "아 7시야"."""
    if not (old.adjacent and new.brief):
        return None
    mistaken = either("MISTAKEN").search(new.message)
    for part in (plain(new.text).rstrip("*"), *map(plain, new.clauses)):
        found = loose(language_of(part).ANAPHORIC).search(part)
        given = found["new"] if found else part if mistaken and len(part.split()) <= 3 else ""
        if given and " " not in given and either("MISTYPED").search(new.message):
            spelt = {unicodedata.normalize("NFD", word[: len(given) + 1]): word for word in old.text.split()}
            if close := get_close_matches(unicodedata.normalize("NFD", given), spelt, 1):
                start = old.text.index(word := spelt[close[0]])
                return Revision(
                    _spliced(old.text, start, start + len(given if wording.is_korean(word) else word), given), 1
                )
        # A capital at the start of a sentence is no sign of a name.
        if not found and given[:1].isupper() and not (_kinds(given) or f", {given}" in new.message):
            continue
        # "It's 30 degrees now" is about the weather, whatever number came before.
        if len(_beside_values(given, old)) <= wording.is_korean(given) and (swapped := _swap_by_kind(old.text, given)):
            return Revision(swapped, 1)
    return None


def _matches(name: str, *texts: str) -> Iterator[re.Match[str]]:
    patterns = map(loose, getattr(language_of(texts[-1]), name))
    return (found for each in patterns for text in texts if (found := each.search(text)))


def _words(text: str) -> list[str]:
    return [word for word in wording.meaning(text) if word not in _TIME]


def _subject_of(old: _Old) -> set[str]:
    """The subject of a statement that says what something is. "My favourite" is not "my favourite cake"."""
    named = loose(english.COPULAR).match(plain(old.text))
    return set(wording.meaning(named["subject"])) if named else set()


def _means_now(new: _New) -> bool:
    return bool(either("NOWADAYS").search(new.text)) and not either("BESIDES").search(new.text)


def _linking(text: str) -> str | None:
    """The preposition straight after the verb: "work at" is not "work from"."""
    return found["link"].lower() if (found := loose(english.LINK).match(plain(text))) else None


def _kinds(text: str) -> set[str]:
    return {kind for kind, _ in statements.values(f"is {text[:1].lower()}{text[1:]}")}


def _is_value(text: str, words: set[str]) -> bool:
    return wording.is_korean(text) or words <= set(
        wording.meaning(" ".join(found[0] for _, found in statements.values(text)))
    )


def _beside_values(given: str, old: _Old) -> set[str]:
    named = " ".join(found[0] for _, found in statements.values(f"is {given}"))
    return set(_words(given)) - set(wording.meaning(f"{named} {old.text}"))


def _swap_by_kind(old: str, given: str, among: set[str] | None = None) -> str | None:
    """`old` with its values replaced by those of the same kind in `given`, where that is unambiguous."""
    fresh = [(kind, found[0]) for kind, found in statements.values(f"is {given}")]
    swapped = old
    for kind in dict.fromkeys(kind for kind, _ in fresh):
        held = [found for its, found in statements.values(swapped) if its == kind]
        unseen = [value for its, value in fresh if its == kind and value.lower() not in {h[0].lower() for h in held}]
        stale = [h for h in held if h[0] not in given and (not among or among.intersection(wording.meaning(h[0])))]
        if len(unseen) == len(stale) == 1:
            swapped = _spliced(swapped, *stale[0].span(), unseen[0])
    return swapped if swapped != old else None


def _swap(old: str, gone: str, given: str) -> str | None:
    bare = loose(english.DETERMINER)
    found = re.search(rf"(?<![a-z0-9]){re.escape(bare.sub('', gone))}(?![a-z0-9])", old, re.IGNORECASE)
    given = loose(english.AFTERTHOUGHT).sub("", bare.sub("", given))
    return _spliced(old, *found.span(), given) if found and given and len(given.split()) <= 4 else None


def _spliced(text: str, start: int, end: int, value: str) -> str:
    rest = text[end:]
    for after_consonant, after_vowel in korean.ALTERNATING if "가" <= value[-1] <= "힣" else ():
        if found := re.match(rf"(?:{after_consonant}|{after_vowel})(?![가-힣])", rest):
            rest = (after_consonant if hangul.ends_in_consonant(value) else after_vowel) + rest[found.end() :]
            break
    return text[:start] + value + rest
