"""Reads a query: its terms, the days that it names, and what kind of answer it wants."""

from datetime import date
from typing import NamedTuple

from turnkeeper.text import dates, english, korean
from turnkeeper.text.dates import Span
from turnkeeper.text.patterns import says
from turnkeeper.text.terms import key_of, keys, split_words, terms

_CHARACTERS = 4000
_MOST_KEYS = 128
_MOST_SPANS = 40
_FRAMING = frozenset(map(key_of, terms(" ".join(english.FRAMING + korean.FRAMING))))


class Query(NamedTuple):
    keys: list[int]
    terms: frozenset[int]
    """The keys that say what the query is about. The other keys only affect the order of the hits."""
    vague: bool
    """Whether the query has only framing words, as in "I need help". It can have hits, but none counts as relevant."""
    spans: list[Span]
    asks_when: bool
    asks_how_many: bool
    about_the_assistant: bool


def read(text: str, today: date) -> Query:
    """A long message usually asks at its start or its end, so the terms come from both."""
    text = _ends(text).lower()
    found = list(dict.fromkeys(keys(split_words(text))))
    if len(found) > _MOST_KEYS:
        found = found[: _MOST_KEYS // 2] + found[-_MOST_KEYS // 2 :]
    relative = dates.relative(text, today)
    about = frozenset(map(key_of, terms(text))) - _FRAMING
    # "What did we discuss yesterday?" is about a day, and "I'm tired today" is not.
    if relative and about != (rest := frozenset(map(key_of, terms(dates.without_relative(text))))):
        about &= rest
    if vague := not (about or relative):
        about = frozenset(map(key_of, terms(text)))
    wants = (says(name, text) for name in ("ASKS_WHEN", "ASKS_HOW_MANY", "YOU_SAID"))
    return Query(found, about, vague, (dates.absolute(text, today) + relative)[:_MOST_SPANS], *wants)


def _ends(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS // 2]} {text[-_CHARACTERS // 2 :]}"
