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
from turnkeeper.memory.swapping import CUES, kinds_in, spliced, swap, swap_by_kind, swap_predicate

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
            swapped = _withdrawal(earlier._replace(adjacent=True), new)
            return Revision(
                swapped.content if swapped else new.text if wording.is_negated(clause) else trimmed(clause), 9
            )
    if not adjacent and set(words).isdisjoint(_words(new.text)):
        return None
    if not words or not either("CORRECTABLE").search(plain(old)) or either("VAGUE").search(old):
        return None
    forms = [_withdrawal, _update, _revalue, _restatement, _ending, _anaphora]
    if alignment.is_past(plain(old)) or wording.hedges(old, old, old) - {"plan"}:
        # What happened stays so, unless the user has only just misreported it.
        forms = [_withdrawal, _anaphora] if adjacent and either("MISTAKEN").search(new.message) else []
    if _other_subject(earlier, new):
        # "My doctor changed my dose" still names the thing that changed.
        forms = [_update] if _update in forms else []
    found = next(filter(None, (form(earlier, new) for form in forms)), None)
    return found if found and not statements.repeats(old, found.content) else None


def suspects(old: str, sentence: str, *, adjacent: bool, message: str) -> bool:
    """Whether `sentence` reads like a correction of `old`, even if what it changes cannot be told."""
    new, words = _read(sentence, message), _words(plain(old))
    if new is None or not new.brief or not 0 < len(words) <= _LONGEST_OLD or either("VAGUE").search(old):
        return False
    if not set(_words(new.text)) - {*words, *CUES} or _other_subject(_Old(old, words, adjacent), new):
        return False
    changed = either("CHANGED").search(message) or either("INSTEAD").search(message)
    if adjacent and (changed or either("MISTAKEN").search(message)):
        return True
    return (
        bool(changed or _means_now(new))
        and subjects(old) == subjects(new.text)
        and not set(words).isdisjoint(_words(new.text))
    )


@lru_cache(maxsize=256)
def _read(sentence: str, message: str) -> _New | None:
    brief = len(message.split()) <= _SHORT_MESSAGE
    if not is_correcting(message if brief else sentence):
        return None
    clauses = wording.clauses(sentence)
    said = tuple(
        clause for clause in clauses if statements.is_asserted(clause, sentence, message, allowing=("past", "plan"))
    )
    text = trimmed(sentence if len(said) == len(clauses) else " ".join(said))
    return _New(text, said, brief, message) if text and len(_words(text)) <= _LONGEST_NEW else None


def _withdrawal(old: _Old, new: _New) -> Revision | None:
    """It names the value that goes: "Thursday, not Tuesday", "from Basic to Pro", "서울이 아니라 부산"."""
    for found in _matches("WITHDRAWING", plain(new.text)):
        gone, given = set(wording.meaning(found["old"])), found.groupdict().get("new")
        if not gone or not gone <= set(wording.meaning(old.text)) or wording.is_negated(old.text):
            continue
        rest = f"{found.string[: found.start('old')]} {found.string[found.end('old') :]}"
        others = set(old.words) - gone
        shared = others.intersection(_words(rest))
        # "The dentist is Thursday, not Tuesday" says nothing of a flight on Tuesday.
        foreign = _beside_values(found.string[: found.start()] if given else rest, old) - CUES
        swapped = swap(old.text, found["old"], given) if given else swap_by_kind(old.text, rest, gone)
        fits = shared or (not foreign and (old.adjacent or given))
        if swapped and fits and (shared or old.adjacent or (len(others) <= 3 and _is_value(old.text, gone))):
            return Revision(swapped, 5 + len(shared))
        restated = shared and 2 * len(shared) >= len(others)
        if restated or (old.adjacent and new.brief and len(foreign) <= 1 and not wording.is_standing(old.text)):
            return Revision(new.text, 5 + len(shared))
    return None


def _ending(old: _Old, new: _New) -> Revision | None:
    """It says that the fact is over: "I don't drink coffee any more", "I used to run", "담배 끊었어"."""
    known, everything = set(old.words), set(wording.meaning(old.text))
    for found in _matches("ENDING", new.text):
        parts = found.groupdict()
        phrase = parts.get("old") or parts["thing"]
        named = wording.meaning(f"{phrase} {parts.get('verb') or ''}")
        gone = [word for word in named if word not in _TIME and (word in known or word not in _GENERIC)]
        # "I don't work on Fridays any more" ends only what was said of Fridays.
        if not gone or not _TIME.intersection(named) <= everything:
            continue
        whole = known.issuperset(gone) and (len(gone) > 1 or len(known) == 1)
        thing = set(gone if parts.get("thing") else gone[:-1] if wording.is_korean(new.text) else gone[1:]) or set(gone)
        # Only a liking ends with any verb: "I love coffee" does with "I don't drink coffee any more".
        liked = (fact := statements.fact_in(old.text)) and fact.kind == "preference" and fact.value == thing
        in_front = set(wording.meaning(loose(english.PLACING).split(old.text)[0]))
        alone = (parts.get("thing") or len(gone) == 1) and len(known) <= 4 and thing <= in_front
        # "No more bus for me, I cycle to work" goes on to say the rest of the old statement.
        in_context = (
            thing <= known
            and bool(known - thing)
            and 2 * len((known - thing).intersection(_words(new.message))) >= len(known - thing)
        )
        given_up = (alone or in_context) and not _subject_of(old)
        if wording.is_negated(old.text) == wording.is_negated(phrase) and (
            whole or liked or (given_up and not wording.is_standing(old.text))
        ):
            return Revision(new.text, 4 + whole)
    return None


def _other_subject(old: _Old, new: _New) -> bool:
    """Whether the new sentence is an order, or is about something that the old one does not mention."""
    text = plain(new.text)
    named = loose(language_of(text).OTHER_SUBJECT).match(text)
    return bool(
        either("ORDERING").search(text)
        or (named and set(_words(named["subject"])).isdisjoint({*old.words, *CUES}) and _words(named["subject"]))
    )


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
        if (
            len(_beside_values(given, old)) <= 2
            and _same_unit(given, old)
            and (swapped := swap_by_kind(old.text, given))
        ):
            return Revision(swapped, strength + 1)
        # A number or a colour is replaced only by another: a cat's food is not its age.
        if either("ATTRIBUTES").search(found["subject"]) or (
            changed and kinds_in(old.text) - {"name"} <= kinds_in(given)
        ):
            return Revision(new.text, strength)
    return None


def _revalue(old: _Old, new: _New) -> Revision | None:
    """It has the old statement's subject and another value of its kind: "replaced my phone with an iPhone 15"."""
    kept = [word for word in old.words if word not in _value_words(old.text)]
    changed = either("CHANGED").search(new.message if new.brief else new.text) or either("MISTAKEN").search(new.text)
    if not kept or not (changed or _means_now(new)) or wording.is_negated(old.text):
        return None
    if not changed and either("ADDITIVE").search(old.text) and "number" not in kinds_in(old.text):
        return None
    said = set(_words(new.text))
    subject = _subject_of(old) - _GENERIC or set(kept[:1] if either("NAMED_SUBJECT").match(plain(old.text)) else kept)
    if not (subject <= said if changed else set(kept) <= said):
        return None
    for clause in reversed(new.clauses):
        plausible = not wording.is_negated(clause) and len(_beside_values(clause, old) - CUES) <= 2 + bool(changed)
        if (
            plausible
            and _same_unit(clause, old)
            and (swapped := swap_by_kind(old.text, clause[:1].lower() + clause[1:]))
        ):
            return Revision(swapped, 3 + len(said.intersection(kept)))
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
        # What something is gives way only to the same kind of thing: a doctor is still one when asleep.
        described = not _subject_of(old) or kinds_in(old.text) or _article(old.text) == _article(clause)
        fits = described and kinds_in(old.text) <= kinds_in(clause) and _linking(old.text) == _linking(clause)
        if replaces and fits and not joins and not wording.is_negated(clause) and not alignment.is_past(plain(clause)):
            return Revision(new.text, 2 + len(shared))
    return None


def _anaphora(old: _Old, new: _New) -> Revision | None:
    """It gives only the new value, straight after the old: "It's 40 now", "sorry, I meant Thursday", "아 7시야"."""
    if not (old.adjacent and new.brief):
        return None
    mistaken = either("MISTAKEN").search(new.message)
    # "It's 11 now, I should go to bed" is about the time, whatever number came before.
    if len(_beside_values(new.message, old) - CUES) > (2 if mistaken else 0):
        return None
    for part in (
        plain(new.text).strip("*"),
        *(plain(part).strip("*") for whole in new.clauses for part in whole.split(", ")),
    ):
        found = loose(language_of(part).ANAPHORIC).search(part)
        given = found["new"] if found else part
        if given and " " not in given and either("MISTYPED").search(new.message):
            spelt = {unicodedata.normalize("NFD", word[: len(given) + 1]): word for word in old.text.split()}
            if close := get_close_matches(unicodedata.normalize("NFD", given), spelt, 1):
                start = old.text.index(word := spelt[close[0]])
                end = start + len(given if wording.is_korean(word) else word)
                return Revision(spliced(old.text, start, end, given), 1)
        # A capital at the start of a sentence is no sign of a name.
        given = given if found or f", {given}" in new.message else given[:1].lower() + given[1:]
        named_in_passing = not found and len(given.split()) > 3 and "name" in kinds_in(given)
        if named_in_passing or wording.is_negated(given) or not _same_unit(given, old):
            continue
        if not _beside_values(given, old) - CUES and (swapped := swap_by_kind(old.text, given)):
            return Revision(swapped, 1)
        if mistaken and (swapped := swap_predicate(old.text, given)):
            return Revision(swapped, 1)
    return None


def _same_unit(text: str, old: _Old) -> bool:
    """ "It's 30 degrees now" does not correct a locker, nor "11시" an age."""
    allowed = {*wording.meaning(old.text), *CUES, *_TIME}
    for kind, found in statements.values(text):
        unit = loose(r" ?\w+").match(text, found.end()) if kind == "number" else None
        if unit and not any(
            word.startswith(known) for word in wording.meaning(unit[0]) or [""] for known in (allowed if word else [""])
        ):
            return False
    return True


def _value_words(text: str) -> set[str]:
    return set(wording.meaning(" ".join(found[0] for _, found in statements.values(text))))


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


def _article(text: str) -> bool:
    return bool(loose(english.IS_A).search(text))


def _linking(text: str) -> str | None:
    """The preposition straight after the verb: "work at" is not "work from"."""
    return found["link"].lower() if (found := loose(english.LINK).match(plain(text))) else None


def _is_value(text: str, words: set[str]) -> bool:
    return wording.is_korean(text) or words <= _value_words(text)


def _beside_values(given: str, old: _Old) -> set[str]:
    named = " ".join(found[0] for _, found in statements.values(f"is {given}"))
    return set(_words(given)) - set(wording.meaning(f"{named} {old.text}"))
