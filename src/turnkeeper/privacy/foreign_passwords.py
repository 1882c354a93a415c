"""Finds the value of a password or a PIN in languages whose grammar the detectors do not follow."""

import re
from collections.abc import Iterator
from itertools import pairwise

from turnkeeper.privacy.labels import Labels, Span
from turnkeeper.privacy.secret_forms import QUOTED, is_code, looks_secret
from turnkeeper.text import secret_words as words
from turnkeeper.text.patterns import pattern

_PASSWORDS = Labels(words.PASSWORD_LABELS)
_MAYBE_PASSWORDS = Labels(words.MAYBE_PASSWORD_LABELS)

# A word in Latin, Greek or Cyrillic letters. Other scripts may touch a value, as in 密码是abc123吗.
_WORD = rf"(?<![A-Za-zÀ-ɏ]){QUOTED}|(?![-:=,.;'])(?P<bare>[!-~À-ɏ\u0300-ӿ０-９Ａ-Ｚａ-ｚ٠-٩۰-۹०-९]{{1,200}})"
_BREAK = r"[.!?]\s|[。！？؟]|(?<![:：\s]) *\n"
_CLAUSE_END = r"[.,;!)]* ?(?:$|\n|[^\x00-\u052f])|[.,;!] "
_CODE_MARK = r"[{}<>`\\]|\w\(|\s=\s"
_DESCRIBING = tuple(words.DESCRIBING)
_NOT_SECRETS = frozenset(words.NOT_SECRETS)
_REACH = 80


def password_labels(lowered: str) -> list[Span]:
    """Where a password is named, other than in a phrase such as "password manager"."""
    return [
        (start, end)
        for start, end in _PASSWORDS.find(lowered)
        if not pattern(words.ABOUT_PASSWORDS).search(lowered, max(start - 18, 0), end + 3)
    ]


def foreign_passwords(text: str, lowered: str, labels: list[Span]) -> Iterator[Span]:
    """The first word after each label that can be its value. `labels` are from `password_labels`."""
    maybe = [
        (start, end)
        for start, end in _MAYBE_PASSWORDS.find(lowered)
        if not pattern(words.ENGLISH, _CODE_MARK).search(lowered, max(start - 30, 0), end + 30)
    ]
    for places in (labels, maybe):
        for (_, end), (following, _) in pairwise([*places, (len(text), 0)]):
            if value := _value(text, lowered, end, min(following, end + _REACH), sure=places is labels):
                yield value


def _value(text: str, lowered: str, start: int, limit: int, *, sure: bool) -> Span | None:
    for word in pattern(_WORD).finditer(text, start, limit + 200):
        between = lowered[start : word.start()]
        if word.start() > limit or pattern(_BREAK).search(between):
            break
        linked = bool(pattern(f"{words.IS}$").search(lowered, max(word.start() - 20, start), word.start()))
        if word["quoted"]:
            if sure and (linked or not between.strip()) and not is_code(word["quoted"]):
                return word.span("quoted")
        elif _is_the_value(word, between, linked=linked, sure=sure) and not pattern(words.USER_NAME).search(between):
            return word.start(), word.start() + len(_trimmed(word[0]))
    return None


def _is_the_value(word: re.Match[str], between: str, *, linked: bool, sure: bool) -> bool:
    value = _trimmed(word[0])
    if len(value) < 4 or "?" in word[0][len(value) :] or is_code(value):
        return False
    end, adjacent = word.start() + len(value), not between.strip()
    ends = bool(pattern(_CLAUSE_END).match(word.string, end))
    if value.isdecimal():
        if pattern(words.UNIT).match(word.string, end) or pattern(words.OTHER_NUMBER).search(between):
            return False
        is_year = bool(pattern(r"(?:19|20)\d\d").fullmatch(value))
        return linked or (ends and (adjacent or not is_year)) or (adjacent and sure and not is_year)
    if not sure:
        return linked and bool(pattern(r"\d").search(value)) and len(value) >= 6 and value[0].isalpha()
    if looks_secret(value) and not pattern(r"@\w+\.|://|^[\d./:-]+$").search(value):
        return (linked and (ends or not value.isalpha())) or (ends and len(value) >= 6 and not value.isalpha())
    plain = value.lower()
    simple = len(between) <= 30 and not pattern(words.ANOTHER_CLAUSE).search(between)
    return (
        linked and ends and simple and value.isalpha() and not (plain.startswith(_DESCRIBING) or plain in _NOT_SECRETS)
    )


def _trimmed(word: str) -> str:
    return word.rstrip(".,;:)?\"'")
