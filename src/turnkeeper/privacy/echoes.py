"""The forms by which a detected secret is known when someone repeats it without saying what it is."""

import re
from collections.abc import Iterator
from itertools import pairwise

from turnkeeper.privacy.detectors import Span, looks_secret
from turnkeeper.text import english

_WORD = re.compile(r"[A-Za-z0-9](?:[!#-&*+\--9<-Z^_a-z~]*[A-Za-z0-9])|[^\W\d_A-Za-z]{3,}")
_PART = re.compile(r"[A-Za-z0-9]{3,}")
_FIELD = re.compile(r"[^=&?/:@]+")
_NUMBER = re.compile(r"\d(?:[ .,\-‐-―]{0,3}\d){2,}+")
_CODE = re.compile(
    r"\d{9,}(?<!000)|[A-Za-z]{1,3}\d{6,}[A-Za-z]?"
    # Letters and digits that alternate, or that come with a symbol.
    r"|(?=.{8,64}$)(?=.*[A-Za-z])(?:.*\d[A-Za-z]+\d.*|(?=.*\d).*[!#%&*].*)"
)
_PLAIN = frozenset(english.FUNCTION_WORDS)
_SHORTEST, _SHORTEST_DISTINCTIVE, _MOST_WORDS = 3, 6, 4


def is_distinctive(form: str) -> bool:
    """Whether it is a secret wherever it occurs. A PIN or a plain word would match other conversations by chance."""
    return len(form) >= _SHORTEST_DISTINCTIVE and looks_secret(form)


def forms_of(secret: str, *, is_a_number: bool) -> set[str]:
    """A number is known by its digits, however they are grouped. A plain word is known in any case."""
    digits = re.sub(r"\D", "", secret)
    if is_a_number:
        return {digits} if len(digits) >= _SHORTEST_DISTINCTIVE else set()
    words = {_form(word) for word in _WORD.findall(secret)[:_MOST_WORDS]} | {digits * bool(_NUMBER.fullmatch(secret))}
    return {word for word in words if len(word) >= _SHORTEST} - _PLAIN


def forms_in(text: str, start: int, end: int) -> Iterator[tuple[str, Span]]:
    for word in _WORD.finditer(text, start, end):
        yield _form(word[0]), word.span()
        if not word[0].isalnum():
            yield from ((_form(part[0]), part.span()) for part in _PART.finditer(text, *word.span()))
            # In a URL or a setting, a password with symbols lies between delimiters, and may hold one itself.
            fields = [field.span() for field in _FIELD.finditer(text, *word.span())]
            spans = [*fields, *((left[0], right[1]) for left, right in pairwise(fields))] if len(fields) > 1 else []
            yield from ((_form(text[first:last]), (first, last)) for first, last in spans)
    for number in _NUMBER.finditer(text, start, end):
        if not number[0].isdigit():
            yield re.sub(r"\D", "", number[0]), number.span()


def _form(word: str) -> str:
    return word if is_distinctive(word) else word.casefold()


def codes_in(text: str) -> list[str]:
    """The words that are no name, amount, dose or date, and so can only be a password or an identifying number."""
    return [word for word in _WORD.findall(text) if _CODE.fullmatch(word)]
