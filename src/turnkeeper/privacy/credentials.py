"""Finds passwords, PINs, keys, tokens and security answers. A span holds the secret, and not its label or user name.

Labels are found first, and the slower patterns read only a bounded stretch of text around each.
"""

import re
from collections.abc import Iterator

from turnkeeper.privacy.foreign_passwords import foreign_passwords, password_labels
from turnkeeper.privacy.labels import Labels, Span, lower
from turnkeeper.privacy.secret_forms import QUOTED, is_code, looks_random, looks_secret
from turnkeeper.text import english
from turnkeeper.text import secret_words as words
from turnkeeper.text.patterns import loose, pattern

# API keys and tokens that their issuers give a recognisable format.
_KEYS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[^-]*(?:-(?!----)[^-]*)*(?:-----END [A-Z ]+-----)?"
    r"|(?<![A-Za-z0-9_-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|(?:hf|npm|tk)_[A-Za-z0-9]{30,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_KEY_HINTS = r"-----BEGIN|sk-|k_|whsec_|gh[pousr]_|github_pat_|glpat-|xox|AKIA|ASIA|AIza|hf_|npm_|eyJ"
_IN_URL = r"://[^\s:/@]{0,64}:(?P<value>[^\s/]{1,128})@|\b[Bb]earer (?P<token>[\w.~+/=-]{16,})"
_NAME = rf"{words.PASSWORD}|{words.SECRET}|{words.MAYBE_SECRET}"
# A bare value stops where the next field of JSON or of a URL starts. A quote may be escaped, in JSON inside JSON.
_VALUE = rf"""(?:\\?{QUOTED}|(?P<bare>(?:[!-%'-+\--~]++|,(?!\\?["'])|&(?!\w+=))++))"""
_AFTER_NAME = rf"s?{words.KEY_SUFFIX}(?![a-z])[\\\"'*]{{0,4}}(?:\](?= ?=))?{words.WHOSE}(?P<link>{words.LINK}){_VALUE}"
_IS = rf"(?: (?:are|was) |[\"', ]{{0,2}}{words.IS})"
_PAIR = (
    rf"(?: [\w.'-]{{1,20}}){{0,4}}?(?:{_IS}| )[\"'`]?(?P<user>[\w.@+-]{{2,64}})[\"'`]?"
    rf"(?P<divider> ?[/|:] ?|, | and | - ){_VALUE}"
)
_ANSWER = rf"{_IS}(?:{QUOTED}|(?P<words>[^\W_][^\n.,;!?。，]{{1,60}}?)(?=[\n.,;!。，]|$| (?:and|but|so|btw|if) ))"
# A word that mixes letters and digits, and is not an address, a path, a version or a piece of code.
_IN_WORD = r"[!#-&(-_a-~]"
_MIXED = (
    rf"(?<!{_IN_WORD})(?={_IN_WORD}{{6}})(?={_IN_WORD}*\d)(?={_IN_WORD}*[A-Za-z]{{2}})"
    rf"(?!{_IN_WORD}*(?:@\w+\.|[/\\(\[=_]|\w\.\w)){_IN_WORD}{{5,63}}[!#-&*+0-9@-Z^a-z]"
    r"|(?<=[은는] )[가-힣]{1,8}\d{3,}"
)
_VARIABLE = r"(?=.*(?:[_-]|[a-z][A-Z]))[A-Za-z_-]+|(?i:password|passwd|pwd|secret|token|key|redacted)"
_PHRASE = r"password is (?P<words>[a-z]{1,24}(?: [a-z]{1,24}){2,7})(?:[.,!]|$)"
_LOGINS, _ANSWERS, _QUESTIONS = map(Labels, (words.LOGIN_LABELS, words.ANSWER_LABELS, words.QUESTION_LABELS))
_HINTS = Labels(words.HINT_LABELS)
_ANY_LABEL = Labels(
    words.HINT_LABELS,
    words.LOGIN_LABELS,
    words.ANSWER_LABELS,
    words.QUESTION_LABELS,
    words.PASSWORD_LABELS,
    words.MAYBE_PASSWORD_LABELS,
)
_PLAIN = frozenset(english.FUNCTION_WORDS)
_NOT_SECRETS = frozenset(words.NOT_SECRETS)
_NEAR, _BRIEF, _REACH = 60, 120, 290


def credentials(text: str) -> list[Span]:
    lowered = lower(text)
    found = list(_by_form(text, lowered))
    if not _ANY_LABEL.may_occur(lowered):
        return found
    found += _security_answers(text, lowered)
    passwords, logins = password_labels(lowered), _LOGINS.find(lowered)
    names = list(_names(text, lowered))
    values, users = list(foreign_passwords(text, lowered, passwords)), []
    for start, end in names:
        values += _named(text, lowered, start, end)
        if pattern(words.PASSWORD).fullmatch(lowered, start, end):
            passwords.append((start, end))
            if pattern(words.AND_PASSWORD).search(lowered, max(start - 12, 0), start):
                logins.append((start, end))
    for start, end in logins:
        if pair := _login_pair(text, end):
            users.append(pair[0])
            values.append(pair[1])
        elif pattern(words.MY_LOGIN_IS).match(lowered, max(start - 3, 0)):
            passwords.append((start, end))
    user_starts = {start for start, _ in users}
    found += (value for value in values if value[0] not in user_starts)
    if passwords:
        found += _near(text, lowered, passwords, taken=found + users)
    return _joined(found)


def answers(previous: str, text: str) -> list[str]:
    """The secrets in a short message, if the one before it asked for a secret or gave one."""
    lowered = lower(previous)
    asked = any(not pattern(words.MAYBE_SECRET).fullmatch(lowered, *name) for name in _names(previous, lowered))
    if not (asked or password_labels(lowered) or _ANSWERS.find(lowered)):
        return []
    bare = [text.strip()] if len(text.split()) == 1 and looks_secret(text) else []
    return bare + pattern(_MIXED).findall(text)


def may_answer(text: str) -> bool:
    return len(text) <= _BRIEF and looks_secret(text)


def _by_form(text: str, lowered: str) -> Iterator[Span]:
    if pattern(_KEY_HINTS).search(text):
        yield from (found.span() for found in re.finditer(_KEYS, text, re.ASCII))
    if "://" in text or "bearer " in lowered:
        for found in pattern(_IN_URL).finditer(text):
            if not is_code(found[found.lastgroup or 0]):
                yield found.span(found.lastgroup or 0)


def _names(text: str, lowered: str) -> Iterator[Span]:
    """The English and Korean names of secrets, as words or as the last part of db_password or clientSecret."""
    if _HINTS.may_occur(lowered):
        for name in pattern(_NAME).finditer(lowered):
            start, end = name.span()
            joined = "a" <= lowered[start - 1 : start] <= "z" and name[0].isascii()
            starts = not joined or text[start].isupper() > text[start - 1].isupper() or name[0] == "password"
            if starts and not (name[0].isascii() and pattern("s?+[a-z]").match(lowered, end)):
                yield start, end


def _named(text: str, lowered: str, start: int, end: int) -> Iterator[Span]:
    """The value that comes after a name, or before it as in "Use Zx9!kq as my password"."""
    name, before = lowered[start:end], lowered[max(start - 40, 0) : start]
    vague = bool(pattern(words.MAYBE_SECRET).fullmatch(name))
    if vague and pattern(words.PUBLIC).search(before):
        return
    candidates = [loose(_AFTER_NAME).match(text, end, end + _REACH)]
    if link := pattern(words.IS_MY).search(before):
        at = start - len(link[0])
        candidates.append(pattern(rf"(?<![!-~])(?P<link>){_VALUE}$").search(text, max(at - 200, 0), at))
    for found in filter(None, candidates):
        group = "quoted" if found["quoted"] else "bare"
        value = found["quoted"].removesuffix("\\") if found["quoted"] else found["bare"].rstrip(".,;)}]")
        if not value or (vague and not _is_a_token(value, name, before)) or _stands_in(value, found):
            continue
        at = found.start(group)
        if name.endswith("phrase") and group == "bare" and found["link"] and _is_the_secret(value, found, name):
            # A passphrase runs to the end of its sentence.
            rest = pattern(r"[^.\n]{0,240}").match(text, at)
            yield at, max(at + len(value), rest.end() if rest else 0)
        elif vague or group == "quoted" or _is_the_secret(value, found, name):
            yield at, at + len(value)
    if (phrase := pattern(_PHRASE).match(lowered, start)) and _is_a_passphrase(phrase["words"].split()):
        yield phrase.span("words")


def _stands_in(value: str, found: re.Match[str]) -> bool:
    """Whether a value is code that fetches a secret, or a placeholder such as YOUR_API_KEY."""
    if found["quoted"] and not pattern(r"^(?:[<{$%]|\*+$|[),;] )").search(value):
        return bool(loose(rf"your[\w -]*(?:{words.STAND_IN})").match(value))
    assigned = not found["link"].strip(" \t\r\n:=>")
    is_variable = assigned and pattern(_VARIABLE).fullmatch(value) and loose(words.STAND_IN).search(value)
    return is_code(value) or bool(is_variable) or (bool(found["quoted"]) and value[0] in "),;")


def _is_the_secret(value: str, found: re.Match[str], name: str) -> bool:
    """Whether what follows a secret's name is the secret, and not a remark on it."""
    link = found["link"].strip()
    if len(value) < 3 or value.lower() in _NOT_SECRETS:
        return False
    if looks_secret(value):
        return bool(link) or len(value) >= 4
    in_env_file = found["link"] == "=" and found.string[found.start() - 1].isupper()
    spoken = link not in ("", "to") and name.startswith(words.MAY_BE_A_WORD)
    ends = name.endswith("phrase") or pattern(words.CLAUSE_END).match(found.string, found.start("bare") + len(value))
    too_long_for_a_word = bool(link) and value.isalpha() and len(value) >= 16
    return (spoken or in_env_file or too_long_for_a_word) and bool(ends)


def _is_a_token(value: str, name: str, before: str) -> bool:
    """Whether the value of a mere "token", "secret" or "key" is a credential. Most keys are not, so they need more."""
    if len(value) < 6 or (value.islower() and not pattern(r"\d").search(value)):
        return False
    if pattern(r"\s|://|@\w+\.|\.[a-z]{2,4}$|^\d{4}-\d\d-\d\d").search(value):
        return False
    if looks_random(value):
        return True
    likely = name != "key" or pattern(words.OWN).search(before)
    return bool(likely and pattern(r"[A-Za-z]{2}[!#$%&*@_-]?\d|^\d{8,}$").search(value))


def _is_a_passphrase(said: list[str]) -> bool:
    return (
        _NOT_SECRETS.isdisjoint(said[1:])
        and _PLAIN.isdisjoint(said)
        and not any(word.endswith(("ed", "ing", "ly")) for word in said)
    )


def _login_pair(text: str, at: int) -> tuple[Span, Span] | None:
    """The user name and the password in "login is ada / Tr0ub4dor"."""
    if not (pair := loose(_PAIR).match(text, at, at + _REACH)) or pair["user"].lower() in _PLAIN | _NOT_SECRETS:
        return None
    value = pair["quoted"] or pair["bare"].rstrip(".,;)\"'`")
    start = pair.start("quoted" if pair["quoted"] else "bare")
    if len(value) < 4 or is_code(value) or pattern(r"/|@\w+\.|^\d\d?:\d\d").search(value) or pair["user"].isdecimal():
        return None
    stated = bool(loose(f"{_IS}$").search(text, at, pair.start("user")))
    if pair["divider"].strip() in ("/", "|") and stated:
        ends = pattern(words.CLAUSE_END).match(text, start + len(value))
        owned = loose(words.OWN.removesuffix("$") + r"\S+$").search(text, max(at - 40, 0), at)
        secret = looks_secret(value) or bool(ends and owned and value.lower() not in _NOT_SECRETS)
    else:
        mixed = bool(pattern(_MIXED).fullmatch(value))
        secret = mixed and (stated or (pair["divider"].strip() == "/" and pair.start("user") <= at + 1))
    return (pair.span("user"), (start, start + len(value))) if secret else None


def _security_answers(text: str, lowered: str) -> Iterator[Span]:
    ends = [end for _, end in _ANSWERS.find(lowered)]
    for start, end in _QUESTIONS.find(lowered):
        if pattern(words.ANSWER).search(lowered, max(start - 30, 0), start):
            ends.append(end)
        elif answer := pattern(words.ANSWER).search(lowered, end, end + _BRIEF):
            ends.append(answer.end())
    for end in ends:
        if found := loose(words.WHOSE + _ANSWER).match(text, end):
            first = (found["words"] or "-").lower().split()[0]
            if first not in _NOT_SECRETS and first not in _PLAIN:
                yield found.span("quoted" if found["quoted"] else "words")


def _near(text: str, lowered: str, labels: list[Span], taken: list[Span]) -> Iterator[Span]:
    """Words near "password" that mix letters and digits, other than user names and what is `taken` already."""
    used = bytearray(len(text))
    for start, end in taken:
        used[start:end] = b"\1" * (end - start)
    label_starts = {start for start, _ in labels}
    for start, end in _joined([(max(start - _NEAR, 0), end + 2 * _NEAR) for start, end in labels]):
        for word in pattern(_MIXED).finditer(text, start, end):
            at = word.start()
            is_label = at in label_starts and ":" in word[0]
            is_user = pattern(words.USER_NAME).search(lowered, max(at - 24, 0), at)
            is_taken = word[0].isascii() and any(used[at : word.end()])
            if not (is_label or is_user or is_taken or loose(words.TECHNICAL).match(word[0])):
                yield word.span()


def _joined(spans: list[Span]) -> list[Span]:
    """The spans in order, with those that overlap made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined
