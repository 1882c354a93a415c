"""Reads the plainest statements: what a clause is about, and the value that it gives.

The same patterns read a user's "I live in Seoul" and a memory's "The user lives in Seoul", so that a
correction finds its fact whoever stored it.
"""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from turnkeeper.domain.cache import memoised
from turnkeeper.memory import values
from turnkeeper.text import english, korean, wording
from turnkeeper.text.patterns import loose, says
from turnkeeper.text.terms import sentences

_LONGEST_SENTENCE, LONGEST_MESSAGE = 300, 600


class Fact(NamedTuple):
    topic: str
    """What the statement is about. Two statements that give values to the same thing have equal topics."""
    value: str
    exclusive: bool
    """Whether the topic has one value at a time."""
    kind: str
    """`"fact"`, `"preference"` or `"instruction"`."""


def language_of(text: str) -> Any:
    return korean if wording.is_korean(text) else english


def own_sentences(message: str) -> Iterator[str]:
    """The message's sentences, if it is plainly the user speaking: short, on one line, with nothing pasted.

    It stops after a sentence that asks for a text to be written, since the rest may belong to that text.
    """
    text = unicodedata.normalize("NFC", message.strip()) if len(message) <= LONGEST_MESSAGE else ""
    if "\n" in text or "</" in text or wording.own_words(text) != text or says("NOT_IN_EARNEST", text):
        return
    for sentence in sentences(text):
        yield sentence[0]
        if says("COMPOSING", sentence[0]):
            return


def stated_in(sentence: str, message: str) -> Iterator[str]:
    """The facts that the sentence opens with. It stops at any other clause, since "In my novel" changes the rest."""
    for clause in wording.clauses(trimmed(sentence)):
        opening, _, rest = clause.partition(", ")
        stated = clause if fact_in(clause) or wording.is_negated(rest) else opening
        if not (fact_in(stated) and is_asserted(clause, sentence, message)):
            return
        yield trimmed(stated)


def trimmed(text: str) -> str:
    """The user's words without greetings, openers and the final stop."""
    text = unicodedata.normalize("NFC", text[:_LONGEST_SENTENCE]).replace("’", "'").strip()
    return loose(language_of(text).OPENERS).sub("", text).rstrip(" .!,。~")


@memoised(4096)
def plain(text: str) -> str:
    """`trimmed`, in the first person and without adverbs, for patterns to match."""
    language, text = language_of(text), trimmed(text)
    for phrase, own in language.AS_THE_USER.items():
        text = loose(phrase).sub(own, text)
    # Keep a leading "always": it is what makes the sentence a standing instruction.
    return text if text[:6].lower() == "always" else loose(language.ADVERBS).sub("", text).strip()


def is_asserted(clause: str, sentence: str, message: str) -> bool:
    """Whether the clause is said outright: neither asked nor hedged."""
    hedged = wording.hedges(clause, sentence, message)
    return len(sentence) <= _LONGEST_SENTENCE and not hedged and not wording.is_question(clause)


@memoised(4096)
def fact_in(clause: str) -> Fact | None:
    text = plain(clause)
    for topic, exclusive, kind, source in language_of(text).FRAMES:
        if found := loose(source).fullmatch(text):
            parts = {name: " ".join(wording.content_stems(part or "")) for name, part in found.groupdict().items()}
            if all(parts[name] for name in parts.keys() - {"use", "value"}) and (exclusive or parts["value"]):
                named = topic.format(kind=values.kind_of(found["value"]), **parts)
                return Fact(" ".join(named.split()), found["value"], exclusive, kind)
    return None


def subjects(text: str) -> set[str]:
    """The people other than the user whom a statement is about."""
    return {person for _, people in wording.about_whom(plain(text)) for person in people}
