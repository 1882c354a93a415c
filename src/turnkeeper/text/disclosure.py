"""How much a message tells of its writer's own life. With no memory model, this picks the messages worth quoting."""

from collections.abc import Set

from turnkeeper.text import english, korean, other_languages
from turnkeeper.text.patterns import occurs, pattern, says
from turnkeeper.text.terms import fold, stem_of, terms
from turnkeeper.text.wording import NO_SUBJECT, own_words

MOST = 7
PLEASANTRIES = frozenset(terms(" ".join(english.PLEASANTRIES + korean.PLEASANTRIES)))
_OTHER_FIRST_PERSON = frozenset(other_languages.FIRST_PERSON)
_OWN_THINGS, _SELF = frozenset(english.OWN_THINGS), frozenset(("i", "im", "we"))
_LONGEST_REQUEST = 400
_A_NAME = r"(?<=[a-z,] )[A-Z][a-z]{2}"


def level(text: str, words: Set[str], *, is_english: bool) -> int:
    """From 0 to `MOST`, by the number of signs that it has. `words` are the text's own."""
    if sum(1 for word in words if (stem := stem_of(word)) and stem not in PLEASANTRIES) < (2 if is_english else 1):
        return 0
    own = own_words(text)
    folded, numbered = fold(own), bool(pattern(r"\d").search(own))
    states = not own.rstrip().endswith(("?", "？")) or bool(pattern(r"[.!。！,，]\s*\S").search(own))
    if not is_english:
        # Most languages leave the subject out, so any statement may be about the speaker.
        return min(2 * states + speaks_of_self(folded, words) + numbered + is_limiting(folded), MOST)
    rest = set(pattern("[a-z]+").findall(pattern(english.CHATTING).sub(" ", folded)))
    subjectless = any(pattern(NO_SUBJECT).match(part) for part in pattern(r"[.!?] ").split(folded, 4))
    signs = (
        2 * (not _OWN_THINGS.isdisjoint(rest)),
        2 * (states and not _SELF.isdisjoint(rest)),
        states and subjectless,
        numbered,
        states and bool(pattern(_A_NAME).search(own)),
        states and says("CORRECTING", own),
        is_limiting(folded),
    )
    return min(sum(signs), MOST)


def speaks_of_self(folded: str, words: Set[str]) -> bool:
    """For a text that is not English."""
    return not _OTHER_FIRST_PERSON.isdisjoint(words) or (
        not folded.isascii() and bool(pattern(korean.OWN_LIFE, other_languages.UNSPACED_FIRST_PERSON).search(folded))
    )


def is_limiting(folded: str) -> bool:
    """Whether it states a lasting preference or constraint."""
    return occurs(english.LASTING_LIMIT, korean.LASTING_LIMIT, folded) or bool(
        pattern(other_languages.LASTING_LIMIT).search(folded)
    )


def is_private(folded: str) -> bool:
    """Whether it has a word of health, sexuality, religion, money or the law."""
    return occurs(english.PRIVATE, korean.PRIVATE, folded) or bool(pattern(other_languages.PRIVATE).search(folded))


def may_withdraw(folded: str) -> bool:
    """Whether it may ask for something to be forgotten. With no memory model, this keeps its subject out of prompts."""
    return len(folded) <= _LONGEST_REQUEST and bool(
        pattern(english.WITHDRAWING, korean.WITHDRAWING, other_languages.WITHDRAWING).search(" ".join(folded.split()))
    )
