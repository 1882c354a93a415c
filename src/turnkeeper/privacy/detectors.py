"""Finds credentials, card numbers, national ids and contact details in text."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date

from turnkeeper.text import english, korean
from turnkeeper.text.patterns import either, loose, pattern

Span = tuple[int, int]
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
# API keys and tokens that their issuers give a recognisable format.
_KEYS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[^-]*(?:-(?!----)[^-]*)*(?:-----END [A-Z ]+-----)?"
    r"|(?<![A-Za-z0-9_-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:hf|npm|tk)_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_KEY_HINTS = "-----BEGIN sk- k_ whsec_ gh github_pat_ glpat- xox AKIA ASIA AIza hf_ npm_ eyJ".split()
_IN_URL = r"://[^\s:/@]{0,64}:(?P<value>[^\s/]{1,128})@|\b[Bb]earer (?P<token>[\w.~+/=-]{16,})"
_VALUE = r"""(?:(?P<quote>["'`“‘])(?P<quoted>[^\n"'`”’]{1,200})["'`”’]|(?P<bare>[!-~]{3,200}))"""
_NAMES = f"{english.SECRET_NAMES}|{korean.SECRET_NAMES}"
_WHOSE = r"(?: (?:for|to|of|on|at) [\w .@'-]{1,40}?(?= ?[:=]| is | was | to ))?"
_LINK = r"(?P<link>\s*[:=]\s*|(?:'s| is| was| will be| to)(?: now| still| just)?:?\s+|[은는이가를을]\s*|\s+)"
_NAMED = rf"(?<![a-z])(?P<name>{_NAMES})s?(?![a-z])[\"'*]*{_WHOSE}{_LINK}{_VALUE}"
_NAMED_AFTER = rf"(?<![!-~]){_VALUE} (?:is|as) (?:my|our|the) (?:\w+ ){{0,2}}(?:{_NAMES})\b"
# A word that mixes letters and digits, and is not an address, a path, a version or a piece of code.
_MIXED = (
    r"(?<![!-~])(?![!-~]*(?:@\w+\.|[/\\(\[=_]|\w\.\w))(?=[!-~]*[A-Za-z]{2})(?=[!-~]*\d)[!-~]{5,63}[!#-&*+0-9@-Z^a-z]"
    r"|(?<=[은는] )[가-힣]{1,8}\d{3,}"
)
_PHRASE = r"\bpassword is (?P<words>[a-z]+(?: [a-z]+){2,7})(?:[.,!]|$)"
_PLAIN = frozenset(english.FUNCTION_WORDS)
_HINTS = english.SECRET_HINTS + korean.SECRET_HINTS
_NOT_SECRETS = frozenset(english.NOT_SECRETS)
_NEAR, _BRIEF = 60, 120


def credentials(text: str) -> Iterator[Span]:
    if any(map(text.__contains__, _KEY_HINTS)):
        yield from (found.span() for found in re.finditer(_KEYS, text, re.ASCII))
    if not any(map(text.lower().__contains__, _HINTS)):
        return
    yield from (found.span(found.lastgroup or 0) for found in pattern(_IN_URL).finditer(text))
    for found in loose(_NAMED_AFTER).finditer(text):
        if found["quoted"] or looks_secret(found["bare"]):
            yield found.span("quoted" if found["quoted"] else "bare")
    for cue in either("LOGIN_WORDS").finditer(text):
        start = max(cue.start() - _NEAR, 0)
        yield from (
            word.span()
            for word in pattern(_MIXED).finditer(text, start, cue.end() + 2 * _NEAR)
            if word.start() > start or not start
        )
    for found in loose(_PHRASE).finditer(text):
        words = found["words"].lower().split()
        if (
            _NOT_SECRETS.isdisjoint(words[1:])
            and _PLAIN.isdisjoint(words)
            and not any(w.endswith(("ed", "ing", "ly")) for w in words)
        ):
            yield found.span("words")
    at = 0
    while named := loose(_NAMED).search(text, at):
        at, start = named.end("name"), named.start("bare")
        if named["quoted"]:
            yield named.span("quoted")
        elif _is_the_secret(value := named["bare"].rstrip(".,;)"), named):
            # A passphrase runs to the end of its sentence.
            rest = pattern(r"[^.\n]*").match(text, start) if named["name"].lower().endswith("phrase") else None
            yield start, max(start + len(value), rest.end() if rest else 0)


def answers(previous: str, text: str) -> list[str]:
    """The secrets in a short message, if the one before it asked for a secret or gave one."""
    if not (loose(rf"(?<![a-z])(?:{_NAMES})(?![a-z])").search(previous)):
        return []
    bare = [text.strip()] if len(text.split()) == 1 and looks_secret(text) else []
    return bare + pattern(_MIXED).findall(text)


def may_answer(text: str) -> bool:
    return len(text) <= _BRIEF and looks_secret(text)


def looks_secret(word: str) -> bool:
    """Whether a word looks like a password: it has a digit, a symbol inside, or a capital after a small letter."""
    return bool(pattern(r"\d|[a-z][A-Z]|\w[!#$%&*+=@^_~]|[#$%&*@^]\w").search(word))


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


def _is_the_secret(value: str, named: re.Match[str]) -> bool:
    """Whether what follows a secret's name is the secret, and not a remark on it or code that fetches it."""
    if len(value) < 3 or pattern(r"^[$<{\[]|\w[(\[]|^\*+$|^\w+(?:\.[a-z_]+)+$").search(value):
        return False
    if looks_secret(value):
        return bool(named["link"].strip()) or len(value) >= 4
    ends = pattern(r"[.,;)]*(?:\s*$|\s*\n|(?<=[.,;]) |[가-힣]| (?:and|but|so|btw|if)\b)").match(
        named.string, named.start("bare") + len(value)
    )
    spoken = named["link"].strip() not in ("", "to") and named["name"].lower().startswith(
        ("pas", "pw", "비", "패", "seed", "recovery p")
    )
    return spoken and value.lower() not in _NOT_SECRETS and bool(ends or named["name"].lower().endswith("phrase"))


NEVER_REMEMBERED: dict[str, Detector] = {
    "credential": credentials,
    "card": cards,
    "iban": ibans,
    "us_ssn": us_ssns,
    "kr_rrn": korean_rrns,
}
BUILT_IN: dict[str, Detector] = NEVER_REMEMBERED | {"email": emails, "phone": phones}
