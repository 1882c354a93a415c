"""Decides whether one statement repeats another, corrects it, or stands beside it."""

import re
import unicodedata
from difflib import get_close_matches
from typing import NamedTuple

from turnkeeper.domain.languages import english, korean
from turnkeeper.memory import statements, wording
from turnkeeper.memory.statements import either, fact_in, loose, plain, trimmed
from turnkeeper.recall import hangul

_TIME = frozenset(wording.meaning(" ".join(english.TIME_WORDS)))
_GENERIC = frozenset(wording.meaning(" ".join(english.GENERIC + korean.GENERIC)))


class Revision(NamedTuple):
    content: str
    """The fact as it now stands."""
    strength: int
    """Of several statements that a sentence could correct, it corrects the strongest."""


def repeats(old: str, new: str) -> bool:
    if wording.gist(old) == wording.gist(new):
        return True
    if wording.is_negated(old) != wording.is_negated(new) or _hedges(old) != _hedges(new):
        return False
    before, after = fact_in(old), fact_in(new)
    if before and after and (before.exclusive or before.kind == "wish"):
        return before == after
    return wording.meaning(old) == wording.meaning(new) != [] and before == after


def contradicts(old: str, new: str) -> bool:
    """Whether both cannot hold, going by their words alone."""
    before, after = fact_in(old), fact_in(new)
    if not (before and after) or before.topic != after.topic or _hedges(old) or _hedges(new):
        return False
    if _is_against(old) != _is_against(new):
        return before.value == after.value
    return (
        before.exclusive and not _is_against(new) and not (before.value <= after.value or after.value <= before.value)
    )


def coexists(old: str, new: str, evidence: str) -> bool:
    """Whether both plainly hold, even if someone says that `new` replaces `old`."""
    if _subjects(old) != _subjects(new) or statements.situation_of(old) != statements.situation_of(new):
        return True
    before, after = fact_in(old), fact_in(new)
    if not (before and after) or before.topic == after.topic or revise(old, evidence, adjacent=False):
        return False
    additive = before.kind == "fact" and not before.exclusive and not after.exclusive
    return additive and not before.topic.startswith(("trade", "habit"))


def corrects(old: str, new: str, evidence: str, *, adjacent: bool) -> bool:
    """Whether there are grounds to believe a model that says `new` replaces `old`."""
    if coexists(old, new, evidence):
        return False
    shared = set(wording.meaning(old)) & set(wording.meaning(f"{new} {evidence}"))
    if contradicts(old, new) or revise(old, evidence, adjacent=adjacent):
        return True
    return bool(shared) and (is_correcting(evidence) or wording.is_negated(old) != wording.is_negated(new))


def is_correcting(text: str) -> bool:
    return bool(either("CORRECTING").search(text))


def revise(old: str, sentence: str, *, adjacent: bool, message: str = "") -> Revision | None:
    """What `old` becomes if `sentence` corrects it. `adjacent` is whether `old` was only just said."""
    if not is_correcting(message or sentence):
        return None
    said = [part for part in wording.clauses(sentence) if statements.is_asserted(part, sentence, message, past=True)]
    text = trimmed(" ".join(said) if len(said) < len(wording.clauses(sentence)) else sentence)
    # "It" or "she" may be whomever the old statement was about.
    if not text or (_subjects(old) != _subjects(text) and (_subjects(text) or not adjacent)):
        return None
    old = trimmed(old)
    if _is_past(old) or not (either("CORRECTABLE").search(plain(old)) or adjacent):
        return None
    for clause in reversed(said):
        if contradicts(old, clause) and statements.is_asserted(clause, sentence, message):
            # "I moved from Seoul to Busan" would keep the old value in the new fact.
            return Revision((_withdrawal(old, text, adjacent=True) or Revision(trimmed(clause), 0)).content, 9)
    topics = {fact.topic for clause in said if (fact := fact_in(clause)) and fact.exclusive}
    if (known := fact_in(old)) and known.exclusive and topics - {known.topic} and known.topic in ("home", "employer"):
        return _ending(old, text)
    found = (
        _withdrawal(old, text, adjacent=adjacent) or _ending(old, text) or _update(old, text) or _restatement(old, text)
    )
    found = found or (_anaphora(old, text, message or sentence) if adjacent else None)
    return found if found and not repeats(old, found.content) else None


def _withdrawal(old: str, text: str, *, adjacent: bool) -> Revision | None:
    """ "Thursday, not Tuesday", "from Basic to Pro", "서울이 아니라 부산"."""
    for source in statements.language_of(text).WITHDRAWING:
        if not (found := loose(source).search(plain(text))) or wording.is_negated(old):
            continue
        gone, known = set(wording.meaning(found["old"])), set(wording.meaning(old))
        rest = found.string[: found.start("old")] + " " + found.string[found.end("old") :]
        shared = (known - gone) & set(wording.meaning(rest))
        new = found.groupdict().get("new")
        if not gone or not gone <= known or not (shared or adjacent or new):
            continue
        swapped = _swap(old, found["old"], new) if new else _swap_by_kind(old, rest, gone)
        return Revision(swapped or text, 5 + len(shared))
    return None


def _ending(old: str, text: str) -> Revision | None:
    """ "I don't drink coffee any more", "I used to run", "담배 끊었어"."""
    known = set(wording.meaning(plain(old))) - _TIME
    for source in statements.language_of(text).ENDING:
        if not (found := loose(source).search(text)):
            continue
        gone = wording.meaning(" ".join(filter(None, (found["old"], found.groupdict().get("verb")))))
        gone = [word for word in gone if word in known or word not in _GENERIC]
        # "I don't work on Fridays any more" ends only what was said of Fridays.
        if not _TIME.intersection(gone) <= set(wording.meaning(old)):
            continue
        gone = [word for word in gone if word not in _TIME]
        # Either all of it is there, or the old statement says little more than its object: "I love coffee".
        thing = {*gone[:-1]} if wording.is_korean(text) and len(gone) > 1 else {*gone[1:]} or {*gone}
        whole, nearly = len(gone) > 1 and known.issuperset(gone), thing <= known and len(known - {*gone}) <= 1
        brief = len(known) <= 4 and thing <= set(wording.meaning(loose(english.PLACING).split(old)[0]))
        if gone and (whole or nearly or brief) and wording.is_negated(old) == wording.is_negated(found["old"]):
            return Revision(text, 4 + whole)
    return None


def _update(old: str, text: str) -> Revision | None:
    """ "My locker is 40 now", "I changed my plan to Pro", "차를 그랜저로 바꿨어"."""
    known = [word for word in wording.meaning(plain(old)) if word not in _TIME]
    parts = [*map(plain, wording.clauses(text)), plain(text)]
    patterns = map(loose, statements.language_of(text).UPDATING)
    for found in (match for each in patterns for part in parts if (match := each.search(part))):
        subject, sure = wording.meaning(found["subject"]), found.groupdict().get("sure")
        subject = [word for word in subject if word in known or word not in _GENERIC]
        # Unless a verb says that it changed, the old statement must open with the same subject, give or take a word.
        if not subject or not set(subject) <= set(known if sure else known[: len(subject) + 1]):
            continue
        # "My favourite" is not "my favourite cake".
        named = loose(english.COPULAR).match(plain(old))
        if named and not sure and not set(wording.meaning(named["subject"])) <= {*subject, *_GENERIC}:
            continue
        if wording.is_negated(found["new"]) or set(wording.meaning(found["new"])) <= set(known):
            continue
        # A value that follows another word may be about something else: "my locker key is number 3".
        strength = 2 + len(subject) + (known[0] in subject)
        if swapped := _swap_by_kind(old, found["new"]):
            return Revision(swapped, strength + 1)
        if sure == "" and not _means_now(text):
            continue
        # A name, a number or a colour is replaced only by another: a cat's food is not its age.
        if (sure is not None and not (sure and _kinds(old) - _kinds(found["new"]) - {"name"})) or either(
            "ATTRIBUTES"
        ).search(found["subject"]):
            return Revision(text, strength)
    return None


def _restatement(old: str, text: str) -> Revision | None:
    """The old statement again with another value, and a word for "now": "이제 게임 회사에 다닙니다"."""
    known = [word for word in wording.meaning(plain(old)) if word not in _TIME]
    if not known or not _means_now(text) or wording.is_negated(old):
        return None
    predicate = known[-1] if wording.is_korean(old) else known[0]
    for clause in (part for whole in wording.clauses(text) for part in loose(english.AND).split(whole)):
        words = set(wording.meaning(clause)) - _TIME
        shared = words.intersection(known)
        replaces = predicate in shared and 2 * len(shared) >= len(set(known)) > len(shared) and words - shared
        joins = either("ADDITIVE").search(clause) and not either("INSTEAD").search(text)
        if replaces and not joins and not wording.is_negated(clause) and _kinds(old) - {"name"} <= _kinds(clause):
            return Revision(text, 1 + len(shared))
    return None


def _anaphora(old: str, text: str, message: str) -> Revision | None:
    """ "It's 40 now", "sorry, I meant Thursday", "아 7시야"."""
    for part in (plain(text).rstrip("*"), *map(plain, wording.clauses(text))):
        found = loose(statements.language_of(part).ANAPHORIC).search(part)
        new = found["new"] if found else part if len(part.split()) <= 3 and len(message.split()) <= 8 else ""
        named = " ".join(value[0] for _, value in statements.values(f"is {new}"))
        others = set(wording.meaning(new)) - set(wording.meaning(f"{named} {old}"))
        # "It's 30 degrees now" is about the weather, whatever number came before.
        if len(others) <= wording.is_korean(new) and (swapped := _swap_by_kind(old, new)):
            return Revision(swapped, 1)
        if new and " " not in new and either("MISTYPED").search(message):
            stems = {unicodedata.normalize("NFD", word[: len(new) + 1]): word for word in old.split()}
            if close := get_close_matches(unicodedata.normalize("NFD", new), stems, 1):
                start = old.index(word := stems[close[0]])
                return Revision(
                    _spliced(old, start, start + (len(new) if wording.is_korean(word) else len(word)), new), 1
                )
    return None


def _kinds(text: str) -> set[str]:
    return {kind for kind, _ in statements.values(f"is {text[:1].lower()}{text[1:]}")}


def _swap_by_kind(old: str, new: str, among: set[str] | None = None) -> str | None:
    """`old` with its values replaced by those of the same kind in `new`, if that is unambiguous."""
    fresh = [(kind, found[0]) for kind, found in statements.values(f"is {new}")]
    swapped = old
    for kind in dict.fromkeys(kind for kind, _ in fresh):
        held = [found for its, found in statements.values(swapped) if its == kind]
        unseen = [value for its, value in fresh if its == kind and value.lower() not in {h[0].lower() for h in held}]
        stale = [
            found
            for found in held
            if found[0] not in new and (not among or among.intersection(wording.meaning(found[0])))
        ]
        if unseen and len(stale) == 1:
            swapped = _spliced(swapped, *stale[0].span(), unseen[0])
    return swapped if swapped != old else None


def _swap(old: str, gone: str, new: str) -> str | None:
    bare = loose(english.DETERMINER)
    found = re.search(re.escape(bare.sub("", gone)), old, re.IGNORECASE)
    new = loose(english.AFTERTHOUGHT).sub("", bare.sub("", new))
    return _spliced(old, *found.span(), new) if found else None


def _spliced(text: str, start: int, end: int, value: str) -> str:
    rest = text[end:]
    for after_consonant, after_vowel in korean.ALTERNATING if "가" <= value[-1] <= "힣" else ():
        if found := re.match(rf"(?:{after_consonant}|{after_vowel})(?![가-힣])", rest):
            rest = (after_consonant if hangul.ends_in_consonant(value) else after_vowel) + rest[found.end() :]
            break
    return text[:start] + value + rest


def _means_now(text: str) -> bool:
    return bool(either("NOWADAYS").search(text)) and not either("BESIDES").search(text)


def _subjects(text: str) -> set[str]:
    return {person for _, people in wording.about_whom(plain(text)) for person in people}


def _hedges(text: str) -> set[str]:
    return wording.hedges(text, text, text)


def _is_past(text: str) -> bool:
    return "past" in _hedges(text)


def _is_against(text: str) -> bool:
    return wording.is_negated(text) != bool(either("DISLIKING").search(text))
