"""The forms that a correction takes. Each gives the fact as it now stands, or None if it does not fit."""

import unicodedata
from difflib import get_close_matches

from turnkeeper.domain.languages import either, english, loose, says
from turnkeeper.memory import alignment, statements, wording
from turnkeeper.memory.comparing import (
    GENERIC,
    TIME,
    UNITS,
    New,
    Old,
    Revision,
    article,
    beside_values,
    is_value,
    linking,
    matches,
    means_now,
    same_unit,
    subject_of,
    value_words,
    withdrawn_in,
    words_in,
)
from turnkeeper.memory.statements import language_of, plain
from turnkeeper.memory.swapping import CUES, kinds_in, spliced, swap, swap_by_ending, swap_by_kind, swap_predicate


def withdrawal(old: Old, new: New) -> Revision | None:
    """It names the value that goes: "Thursday, not Tuesday", "from Basic to Pro", "서울이 아니라 부산"."""
    for found in matches("WITHDRAWING", plain(new.text)):
        gone, given = set(wording.meaning(found["old"])), found.groupdict().get("new")
        if not gone or not gone <= set(wording.meaning(old.text)) or wording.is_negated(old.text):
            continue
        rest = f"{found.string[: found.start('old')]} {found.string[found.end('old') :]}"
        others = set(old.words) - gone
        shared = others.intersection(words_in(rest))
        # "The dentist is Thursday, not Tuesday" says nothing of a flight on Tuesday.
        foreign = beside_values(found.string[: found.start()] if given else rest, old) - CUES
        swapped = swap(old.text, found["old"], given) if given else swap_by_kind(old.text, rest, gone)
        fits = shared or (not foreign and (old.adjacent or given))
        if swapped and fits and (shared or old.adjacent or (len(others) <= 3 and is_value(old.text, gone))):
            return Revision(swapped, 5 + len(shared))
        restated = shared and 2 * len(shared) >= len(others)
        if restated or (old.adjacent and new.brief and len(foreign) <= 1 and not wording.is_standing(old.text)):
            return Revision(new.text, 5 + len(shared))
    return None


def ending(old: Old, new: New) -> Revision | None:
    """It says that the fact is over: "I don't drink coffee any more", "I used to run", "담배 끊었어"."""
    known, everything = set(old.words), set(wording.meaning(old.text))
    for found in matches("ENDING", new.text):
        parts = found.groupdict()
        phrase = parts.get("old") or parts["thing"]
        named = wording.meaning(f"{phrase} {parts.get('verb') or ''}")
        gone = [word for word in named if word not in TIME and (word in known or word not in GENERIC)]
        # "I don't work on Fridays any more" ends only what was said of Fridays.
        if not gone or not TIME.intersection(named) <= everything:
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
            and 2 * len((known - thing).intersection(words_in(new.message))) >= len(known - thing)
        )
        given_up = (alone or in_context) and not subject_of(old)
        if wording.is_negated(old.text) == wording.is_negated(phrase) and (
            whole or liked or (given_up and not wording.is_standing(old.text))
        ):
            return Revision(new.text, 4 + whole)
    return None


def update(old: Old, new: New) -> Revision | None:
    """It names the thing that changed: "My locker is 40 now", "I changed my plan to Pro", "차를 그랜저로 바꿨어"."""
    for found in matches("UPDATING", *map(plain, new.clauses), plain(new.text)):
        changed, given = bool(found.groupdict().get("sure")), found["new"]
        subject = [word for word in wording.meaning(found["subject"]) if word in old.words or word not in GENERIC]
        # Unless a verb says that it changed, the old statement must be about that very subject.
        if not subject or not set(subject) <= set(old.words if changed else old.words[: len(subject) + 1]):
            continue
        if not changed and not (
            subject_of(old) <= {*subject, *GENERIC} and (means_now(new) or says("MISTAKEN", new.message))
        ):
            continue
        if wording.is_negated(given) or set(wording.meaning(given)) <= set(wording.meaning(old.text)):
            continue
        strength = 2 + len(subject) + (old.words[0] in subject)
        if len(beside_values(given, old)) <= 2 and same_unit(given, old) and (swapped := swap_by_kind(old.text, given)):
            return Revision(swapped, strength + 1)
        # A number or a colour is replaced only by another: a cat's food is not its age.
        alike = kinds_in(old.text) - {"name"} == kinds_in(given) - {"name"} and same_unit(given, old)
        # Where someone moved to says nothing of what they are.
        placed = not says("MOVING", new.text) or says("LOCATED", old.text)
        named = says("ATTRIBUTES", found["subject"]) and not (kinds_in(old.text) | kinds_in(given)) - {
            "name",
            "colour",
        }
        if named or (alike and ((changed and placed) or says("ATTRIBUTES", found["subject"]))):
            return Revision(new.text, strength)
    return None


def revalue(old: Old, new: New) -> Revision | None:
    """It has the old statement's subject and another value of its kind: "replaced my phone with an iPhone 15"."""
    kept = [word for word in old.words if word not in value_words(old.text) | UNITS]
    changed = says("CHANGED", new.message if new.brief else new.text) or says("MISTAKEN", new.text)
    if not kept or not (changed or means_now(new)) or wording.is_negated(old.text):
        return None
    if not changed and says("ADDITIVE", old.text) and "number" not in kinds_in(old.text):
        return None
    said = set(words_in(new.text))
    subject = subject_of(old) - GENERIC or set(kept[:1] if either("NAMED_SUBJECT").match(plain(old.text)) else kept)
    if not (subject <= said if changed else set(kept) <= said):
        return None
    for clause in reversed(new.clauses):
        plausible = not wording.is_negated(clause) and len(beside_values(clause, old) - CUES) <= 2 + bool(changed)
        if (
            plausible
            and same_unit(clause, old)
            and (swapped := swap_by_kind(old.text, clause[:1].lower() + clause[1:]))
        ):
            return Revision(swapped, 3 + len(said.intersection(kept)))
    return None


def restatement(old: Old, new: New) -> Revision | None:
    """It is the old statement again with another value, and a word for "now": "이제 게임 회사에 다닙니다"."""
    if not means_now(new) or wording.is_negated(old.text) or loose(english.STATE).match(plain(old.text)):
        return None
    end = -1 if wording.is_korean(old.text) else 0
    for clause in (part for whole in new.clauses for part in loose(english.AND).split(whole)):
        words = words_in(plain(clause))
        shared, fresh = set(words).intersection(old.words), set(words).difference(old.words)
        same_verb = bool(words) and (words[end] == old.words[end] or (end and words[0] == old.words[0]))
        replaces = same_verb and 0 < len(fresh) <= 3 and len(shared) < len(set(old.words)) <= 2 * len(shared) + 1
        joins = says("ADDITIVE", clause) and not says("INSTEAD", new.text)
        # What something is gives way only to the same kind of thing: a doctor is still one when asleep.
        described = not subject_of(old) or kinds_in(old.text) or article(old.text) == article(clause)
        fits = described and kinds_in(old.text) <= kinds_in(clause) and linking(old.text) == linking(clause)
        if replaces and fits and not joins and not wording.is_negated(clause) and not alignment.is_past(plain(clause)):
            return Revision(new.text, 2 + len(shared))
    return None


def anaphora(old: Old, new: New) -> Revision | None:
    """It gives only the new value, straight after the old: "It's 40 now", "sorry, I meant Thursday", "아 7시야"."""
    if not (old.adjacent and new.brief):
        return None
    mistaken = says("MISTAKEN", new.message) or says("CHANGED", new.message)
    # "It's 11 now, I should go to bed" is about the time, whatever number came before.
    if len(beside_values(new.message, old) - CUES) > (2 if mistaken else 0):
        return None
    for part in (
        plain(new.text).strip("*"),
        *(plain(part).strip("*") for whole in new.clauses for part in whole.split(", ")),
    ):
        found = loose(language_of(part).ANAPHORIC).search(part)
        given = loose(english.DETERMINER).sub("", found["new"] if found else part)
        if given and " " not in given and says("MISTYPED", new.message):
            spelt = {unicodedata.normalize("NFD", word[: len(given) + 1]): word for word in old.text.split()}
            if close := get_close_matches(unicodedata.normalize("NFD", given), spelt, 1):
                start = old.text.index(word := spelt[close[0]])
                end = start + len(given if wording.is_korean(word) else word)
                return Revision(spliced(old.text, start, end, given), 1)
        # A capital at the start of a sentence is no sign of a name.
        given = given if found or f", {given}" in new.message else given[:1].lower() + given[1:]
        named_in_passing = not found and len(given.split()) > 3 and "name" in kinds_in(given)
        if named_in_passing or wording.is_negated(given) or not same_unit(given, old):
            continue
        if not beside_values(given, old) - CUES and (swapped := swap_by_kind(old.text, given)):
            return Revision(swapped, 1)
        if mistaken and (swapped := swap_predicate(old.text, given) or swap_by_ending(old.text, given)):
            return Revision(swapped, 1)
    return None


def announcement(old: Old, new: New) -> Revision | None:
    """In whatever form, it says that something changed, and repeats the old statement's subject but not its value.

    Nothing is spliced: the user's own sentence becomes the fact.
    """
    text = new.message
    changed = new.brief and (says("CHANGED", text) or says("INSTEAD", text))
    if not changed or wording.is_negated(old.text) or wording.is_standing(old.text) or says("BESIDES", text):
        return None
    # A home or an employer has its own pattern, which knows what can replace it.
    if (fact := statements.fact_in(old.text)) and fact.exclusive and not fact.topic.startswith("my "):
        return None
    said, known = set(words_in(" ".join(wording.readings(new.text)[:2]))) - CUES, set(old.words) - GENERIC
    values, kinds = value_words(old.text), kinds_in(old.text)
    withdrawn = withdrawn_in(new)
    subject = known - values - withdrawn - UNITS
    shared = subject & said
    if not said - known or not (values & withdrawn or subject_of(old) - GENERIC <= said | withdrawn):
        return None
    if withdrawn:
        fits = bool(known & withdrawn and shared) or bool(
            values & withdrawn and kinds & kinds_in(new.text) and says("INSTEAD", text)
        )
    elif kinds:
        # A name gives way only to a name, and a number to a number.
        fits = bool(shared) and 3 * len(shared) >= len(subject) and same_unit(new.text, old)
        fits = fits and bool(kinds & kinds_in(new.text)) and bool(value_words(f"is {new.text}") - values)
    else:
        fits = len(shared) >= 2 and 2 * len(shared) >= len(subject) and not says("ADDITIVE", old.text)
    return Revision(new.text, 0) if fits else None
