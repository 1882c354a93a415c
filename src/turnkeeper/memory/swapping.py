"""Puts a new value in the place of an old one, within a statement."""

import re

from turnkeeper.domain.languages import english, korean, loose
from turnkeeper.memory import statements, wording
from turnkeeper.recall import hangul

CUES = frozenset(wording.meaning(" ".join(english.CUE_WORDS + korean.CUE_WORDS)))


def kinds_in(text: str) -> set[str]:
    return {kind for kind, _ in statements.values(f"is {text[:1].lower()}{text[1:]}")}


def swap_by_kind(old: str, given: str, among: set[str] | None = None) -> str | None:
    """`old` with its values replaced by those of the same kind in `given`, where that is unambiguous."""
    fresh = [(kind, found[0]) for kind, found in statements.values(f"is {given}")]
    swapped = old
    for kind in dict.fromkeys(kind for kind, _ in fresh):
        held = [found for its, found in statements.values(swapped) if its == kind]
        # Of "3월 4일" or "9:30 on the 4th", the one with the same unit.
        held = [h for h in held if _unit(h) in {_unit(f) for _, f in statements.values(given)}] or held
        unseen = [value for its, value in fresh if its == kind and value.lower() not in {h[0].lower() for h in held}]
        stale = [h for h in held if h[0] not in given and (not among or among.intersection(wording.meaning(h[0])))]
        if len(unseen) == len(stale) == 1:
            swapped = spliced(swapped, *stale[0].span(), unseen[0])
    return swapped if swapped != old else None


def _unit(value: re.Match[str]) -> str:
    return value.string[value.end() : value.end() + 1].strip(" .,")


def swap(old: str, gone: str, given: str) -> str | None:
    bare = loose(english.DETERMINER)
    found = re.search(rf"(?<![a-z0-9]){re.escape(bare.sub('', gone))}(?![a-z0-9])", old, re.IGNORECASE)
    given = loose(english.AFTERTHOUGHT).sub("", bare.sub("", given))
    return spliced(old, *found.span(), given) if found and given and len(given.split()) <= 4 else None


def swap_predicate(old: str, given: str) -> str | None:
    """Korean has no capitals to mark a name, so in "X는 Y야" one plain noun may take the place of Y."""
    found = loose(korean.PREDICATE).search(old)
    single = len(given.split()) == 1 and wording.meaning(given) and CUES.isdisjoint(wording.meaning(given))
    return (
        spliced(old, *found.span("value"), given)
        if found and single and not kinds_in(old) and not kinds_in(given)
        else None
    )


def swap_by_ending(old: str, given: str) -> str | None:
    """A Korean name ends in what it names, so 용산역 takes the place of 서울역."""
    stems = (stem for stem in map(hangul.stem, re.findall("[가-힣]{3,}", old)) if len(stem) > 2 and stem != given)
    alike = [stem for stem in stems if stem[-1] == given[-1:] and stem in old]
    return (
        spliced(old, start := old.index(alike[0]), start + len(alike[0]), given)
        if len(alike) == 1 and len(given) > 2 and " " not in given
        else None
    )


def spliced(text: str, start: int, end: int, value: str) -> str:
    rest = text[end:]
    for after_consonant, after_vowel in korean.ALTERNATING if "가" <= value[-1] <= "힣" else ():
        if found := re.match(rf"(?:{after_consonant}|{after_vowel})(?![가-힣])", rest):
            rest = (after_consonant if hangul.ends_in_consonant(value) else after_vowel) + rest[found.end() :]
            break
    return text[:start] + value + rest
