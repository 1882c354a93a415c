"""The built-in classes of sensitive value, and the detectors of those that are known by their form.

Detectors run on every message. Each starts with a quick check that most text fails, and takes linear time.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date

from turnkeeper.privacy.credentials import answers, credentials, may_answer
from turnkeeper.privacy.labelled_numbers import accounts, national_ids
from turnkeeper.privacy.labels import Span
from turnkeeper.privacy.secret_forms import looks_secret
from turnkeeper.text import korean
from turnkeeper.text.patterns import either, loose, pattern

__all__ = ["BUILT_IN", "NEVER_REMEMBERED", "Detector", "Span", "answers", "looks_secret", "may_answer"]

Detector = Callable[[str], Iterable[Span]]

# Hangul may touch a number, as in 4111…이에요. A Latin letter or more digits make it part of something else.
_START, _END = r"(?<![A-Za-z0-9_])(?<![0-9][-.])", r"(?![A-Za-z0-9_]|[-.][0-9])"
_GAP = r"[-‐-―. \u00a0]"
_CARD = rf"{_START}(?<!\+)(?:\d{{12,19}}|\d{{4}}(?P<gap>{_GAP}| - )(?:\d{{4}}(?:(?P=gap)\d{{4}}){{1,2}}(?:(?P=gap)\d{{1,3}}(?![\d/]))?|\d{{6}}(?P=gap)\d{{4,5}})){_END}"  # noqa: E501
_IBAN = rf"{_START}[A-Za-z]{{2}}\d\d(?:[ -]?[A-Za-z0-9]){{11,30}}"
_SSN = rf"{_START}\d{{3}}({_GAP}?)\d\d\1\d{{4}}{_END}"
_RRN = rf"{_START}(\d\d)(\d\d)(\d\d)( ?[-‐-―] ?| ?)[1-8]\d{{6}}{_END}"
_EMAIL = r"(?<![A-Za-z0-9.+_%-])[A-Za-z0-9.+_%-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
_DIALLED = rf"{_START}\+?\(?\d[\d(). -]{{5,20}}\d(?:x\d{{1,5}})?{_END}"
_NEAR = 60


def cards(text: str) -> Iterator[Span]:
    """Card numbers that pass the Luhn check. Near a word such as "card", one with a mistyped digit counts too."""
    for found in _numbers(_CARD, text):
        from stdnum import luhn

        digits = re.sub(r"\D", "", found[0])
        grouped = bool(found["gap"]) and len(digits) >= 15
        # Issuers do not use these prefixes, and Unix times in milliseconds start with some of them.
        issued = digits[0] not in "07" and not digits.startswith(("16", "17", "19", "20"))
        labelled = _is_labelled(either("CARD_WORDS"), found)
        if not labelled and either("NOT_A_CARD").search(text, max(found.start() - 30, 0), found.start()):
            continue
        valid = luhn.is_valid(str(int(digits)))
        if (valid and (labelled or grouped or (issued and len(digits) >= 13))) or (
            labelled and len(digits) in (15, 16)
        ):
            yield found.span()


def ibans(text: str) -> Iterator[Span]:
    for found in _numbers(_IBAN, text):
        from stdnum import iban

        # The pattern may run on into the words after an IBAN, so try each word's end as its end.
        ends = [word.end() for word in pattern(r"[A-Za-z0-9]+").finditer(text, *found.span())]
        for end in (end for end in ends if end - found.start() >= 15):
            if iban.is_valid(text[found.start() : end], check_country=False):
                yield found.start(), end


def us_ssns(text: str) -> Iterator[Span]:
    for found in _numbers(_SSN, text):
        from stdnum.us import ssn

        if (found[1] == "-" and ssn.is_valid(found[0])) or _is_labelled(either("SSN_WORDS"), found):
            yield found.span()


def korean_rrns(text: str) -> Iterator[Span]:
    """Korean resident registration numbers. Those since October 2020 have no check digit, so check the birth date."""
    for found in _numbers(_RRN, text):
        from stdnum.kr import rrn

        with suppress(ValueError):  # There is no such date.
            date(2000, int(found[2]), int(found[3]))
            if found[4].strip() or _is_labelled(loose(korean.RRN_WORDS), found) or rrn.is_valid(found[0]):
                yield found.span()


def emails(text: str) -> Iterator[Span]:
    return (found.span() for found in (pattern(_EMAIL).finditer(text) if "@" in text else ()))


def phones(text: str) -> Iterator[Span]:
    """International, US and Korean phone numbers, and any other number near a word such as "phone"."""
    for found in _numbers(_DIALLED, text):
        import phonenumbers

        if len(re.sub(r"\D", "", found[0])) < 7 or pattern(r"\d{4}([-.] ?)\d\d?\1\d\d?(?!\d)").match(found[0]):
            continue
        if _is_labelled(either("PHONE_WORDS"), found, 20):
            yield found.span()
        for region in ("US", "KR"):
            for match in phonenumbers.PhoneNumberMatcher(found[0], region):
                yield found.start() + match.start, found.start() + match.end


def _numbers(form: str, text: str) -> Iterable[re.Match[str]]:
    return pattern(form).finditer(text) if pattern(r"\d\d\d").search(text) else ()


def _is_labelled(words: re.Pattern[str], found: re.Match[str], near: int = _NEAR) -> bool:
    return bool(words.search(found.string, max(found.start() - near, 0), found.end() + near // 2))


NEVER_REMEMBERED: dict[str, Detector] = {
    "credential": credentials,
    "card": cards,
    "iban": ibans,
    "us_ssn": us_ssns,
    "kr_rrn": korean_rrns,
    "account": accounts,
    "national_id": national_ids,
}
BUILT_IN: dict[str, Detector] = NEVER_REMEMBERED | {"email": emails, "phone": phones}
