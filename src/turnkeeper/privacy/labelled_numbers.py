"""Finds bank account and identity numbers. Their forms are too many to list, so they are known by their labels."""

import re
from collections.abc import Iterator
from itertools import pairwise

from turnkeeper.privacy.labels import Labels, Span, lower
from turnkeeper.text import secret_words as words
from turnkeeper.text.patterns import pattern

_ACCOUNTS, _MAYBE_ACCOUNTS = Labels(words.ACCOUNT_LABELS), Labels(words.MAYBE_ACCOUNT_LABELS)
_IDS, _MAYBE_IDS = Labels(words.ID_LABELS), Labels(words.MAYBE_ID_LABELS)

# Five digits close together, or four and a letter. Years and most prices fail this check.
_HINT = r"\d(?:[-./ ]?[A-Za-z]{0,3}\d){3}(?:[A-Z]|[-./ ]?[A-Za-z]{0,3}\d)"
# Groups that each hold a digit, with perhaps some capitals at either end: X1234567, 12-34-56, QQ 12 34 56 C.
_GROUP = r"[A-Za-z]{0,6}\d[A-Za-z\d]{0,24}+"
_NUMBER = (
    rf"(?<![A-Za-z\d_])(?:(?!IS|NO|ID)[A-Z]{{1,2}}[ -])?{_GROUP}(?:(?:[-‐-―./]| (?=\d+(?![a-z\d]))){_GROUP}){{0,7}}+"
    r"(?:-[A-Z]\b| [A-D]\b(?! [a-z]{4}))?(?![A-Za-z\d_@])"
)
_DATE = r"(?:(?:19|20)\d\d[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./](?:19|20)\d\d|(?:19|20)\d\d[-–/](?:19|20)\d\d)(?![-./]?\d)"  # noqa: E501
_ROUND = r"\d{1,5}000|\d{1,3}(?:[. ]?\d{3})?(?:[. ]?000){2}|\d{1,3}[. ]000|[\d.]+\.\d\d"
_BREAK = r"(?<!\bno)[.!?]\s|[。！？]|(?<![:：\s]) *\n|[$€£¥₩₹+] ?$"
_DIRECT = rf"{words.AT_BANK}(?:[ \"'*:#=(.]|\bwas\b|{words.IS}){{0,6}}"
_REACH, _LONGEST = 60, 60


def accounts(text: str) -> Iterator[Span]:
    if pattern(_HINT).search(text):
        lowered = lower(text)
        for label, number in _labelled(text, lowered, _ACCOUNTS, _MAYBE_ACCOUNTS):
            if not pattern(words.NOT_A_BANK).search(lowered, max(label - 12, 0), label):
                yield number.span()


def national_ids(text: str) -> Iterator[Span]:
    if pattern(_HINT).search(text):
        yield from (number.span() for _, number in _labelled(text, lower(text), _IDS, _MAYBE_IDS))


def _labelled(text: str, lowered: str, sure: Labels, maybe: Labels) -> Iterator[tuple[int, re.Match[str]]]:
    """Each number that has a label, with where that label starts."""
    seen = set()
    for labels in (sure, maybe):
        for (start, end), (following, _) in pairwise([*labels.find(lowered), (len(text), 0)]):
            number = _after(text, lowered, end, min(following, end + _REACH), directly=labels is maybe)
            if not number and labels is sure:
                number = _before(text, lowered, start)
            if number and number.span() not in seen:
                seen.add(number.span())
                yield start, number


def _after(text: str, lowered: str, start: int, limit: int, *, directly: bool) -> re.Match[str] | None:
    if not pattern(r"\d").search(text, start, limit + 6):
        return None
    for number in pattern(_NUMBER).finditer(text, start, limit + _LONGEST):
        between = lowered[start : number.start()]
        if number.start() > limit or pattern(_BREAK, words.OTHER_NUMBER).search(between.lstrip(".")):
            break
        direct = len(number[0]) >= 8 and pattern(_DIRECT, words.ITS_NUMBER_IS).fullmatch(between)
        if directly and not direct:
            break
        # A round number is an amount, unless a sure label comes right before it.
        if _is_an_identifier(number, lowered) and (
            (direct and not directly) or not pattern(_ROUND).fullmatch(number[0])
        ):
            return number
    return None


def _before(text: str, lowered: str, label: int) -> re.Match[str] | None:
    """The number in "X1234567 is my passport number"."""
    if link := pattern(words.IS_MY).search(lowered, max(label - 40, 0), label):
        number = pattern(f"{_NUMBER}$").search(text, max(link.start() - _LONGEST, 0), link.start())
        return number if number and _is_an_identifier(number, lowered) else None
    return None


def _is_an_identifier(number: re.Match[str], lowered: str) -> bool:
    """Whether a number is long enough, and is no date and no amount."""
    digits = sum(map(str.isdecimal, number[0]))
    return (
        (digits >= (6 if number[0].isdecimal() else 5) or (digits == 4 and len(number[0]) >= 9 and number[0].isupper()))
        and not pattern(_DATE).match(number[0])
        and not pattern(words.UNIT).match(lowered, number.end())
    )
