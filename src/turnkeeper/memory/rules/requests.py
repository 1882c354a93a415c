"""Reads plain requests to remember or to forget something."""

import re
from typing import Literal, NamedTuple

from turnkeeper.domain.cache import memoised
from turnkeeper.memory.rules.statements import language_of, plain, trimmed
from turnkeeper.text import wording
from turnkeeper.text.patterns import loose, says
from turnkeeper.text.terms import sentences


class Forget(NamedTuple):
    what: Literal["everything", "last", "this", "named", "about"]
    words: str = ""

    def covers(self, text: str) -> bool:
        """Whether `text` is about what the request names. "My name" does not cover "my dog's name"."""
        if self.what == "named":
            mine = (wording.content_stems(part)[: len(wording.content_stems(self.words))] for part in _after_my(text))
            return wording.content_stems(self.words) in mine
        return self.what == "about" and set(wording.content_stems(self.words)) <= set(wording.content_stems(text))


def to_remember(sentence: str) -> str | None:
    found = _asks("REMEMBER", trimmed(sentence).removesuffix(", please"))
    return next(filter(None, found.groupdict().values())) if found and not wording.is_question(sentence) else None


@memoised(64)
def to_forget(message: str) -> Forget | None:
    """The message's request to forget, if it is in the first two sentences or the last.

    One in the middle, or after the user asks for a text to be written, may be just a line of that text.
    """
    if not says("FORGETTING", message[:3000]):
        return None
    found = [each[0] for each in sentences(wording.own_words(message[:3000]))]
    for number, sentence in enumerate(found):
        if (number < 2 or number == len(found) - 1) and (request := _forget(sentence, found[number + 1 :])):
            return request._replace(what="last") if request.what == "this" and len(found) == 1 else request
        if says("COMPOSING", sentence):
            break
    return None


def _forget(sentence: str, following: list[str]) -> Forget | None:
    text = plain(sentence).rstrip("?").removesuffix(", please")
    earnest = "please" in sentence.lower()
    if _asks("FORGET_ALL", text):
        return Forget("everything")
    if _asks("FORGET_THIS", text):
        return Forget("this")
    # "Forget that. Suggest a pie." and "Forget my budget. What is best?" only set something aside.
    if found := _asks("FORGET_LAST", text):
        return Forget("last") if earnest or found["earnest"] or found["said"] or not following else None
    if not (found := _asks("FORGET_NAMED", text)):
        return None
    words = found["named"] or found["about"] or found.groupdict().get("about2") or ""
    aside = found["named"] and not (earnest or found["earnest"]) and any(map(wording.is_question, following))
    return Forget("named" if found["named"] else "about", words) if wording.content_stems(words) and not aside else None


def _asks(name: str, text: str) -> re.Match[str] | None:
    return loose(getattr(language_of(text), name)).fullmatch(text)


def _after_my(text: str) -> list[str]:
    return loose(r"\b(?:my|our|the user's)\b|(?:^|\s)(?:내|제|사용자의)\s").split(text)[1:]
