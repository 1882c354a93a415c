"""Reads a query: its terms, the days that it names, and what kind of answer it wants."""

from collections.abc import Mapping
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from turnkeeper.text import dates, disclosure, english, korean, other_languages, stemmers
from turnkeeper.text.dates import Span
from turnkeeper.text.patterns import pattern, says
from turnkeeper.text.terms import fold, key_of, keys, search_words, terms, terms_of

_CHARACTERS = 4000
_MOST_KEYS = 128
_MOST_SPANS = 40


def _keys_in(text: str) -> frozenset[int]:
    return frozenset(map(key_of, terms(text)))


_FRAMING = _keys_in(" ".join(english.FRAMING + korean.FRAMING))
_OVERVIEW_WORDS = _keys_in(" ".join(english.OVERVIEW_WORDS + korean.OVERVIEW_WORDS))
_DATING = _keys_in(" ".join(english.DATING))
_PLEASANTRIES = frozenset(map(key_of, disclosure.PLEASANTRIES))


class Purpose(Enum):
    """What a message is after, from the least need of the past to the most."""

    SMALL_TALK = auto()
    """Pleasantries, or a few words that ask nothing."""
    GENERAL = auto()
    """A request that anyone might make, or a statement."""
    ADVICE = auto()
    """A request for suggestions, or a question of how to do something in the user's own life."""
    PERSONAL = auto()
    """Another request that concerns the user's own life."""
    RECALL = auto()
    """A question about what was said or done before."""


class Overview(Enum):
    """A question that matching words cannot answer."""

    USER = auto()
    LAST_CONVERSATION = auto()
    SEQUENCE = auto()
    PERIOD = auto()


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
    stems: Mapping[int, tuple[int, ...]]
    """For a term of a language other than English and Korean, the keys that find its other forms."""
    words: frozenset[int]
    """The terms that are whole words, and not bigrams, numbers or dates. A rare one is enough to name a thing."""
    asks: bool
    purpose: Purpose
    overview: Overview | None
    has_subject: bool
    """Whether it has words beside those of dates and of asking for an overview."""


def read(text: str, today: date) -> Query:
    """A long message usually asks at its start or its end, so the terms come from both."""
    written = _ends(text)
    text, every_word = written.lower().replace("’", "'"), search_words(written)
    distinct = set(every_word)
    common = stemmers.common_words(stemmers.languages_of(distinct))
    words = [word for word in every_word if word not in common] or every_word
    found = list(dict.fromkeys(keys(words)))
    if len(found) > _MOST_KEYS:
        found = found[: _MOST_KEYS // 2] + found[-_MOST_KEYS // 2 :]
    every_term = frozenset(key_of(term) for word in words for term in terms_of(word))
    about = every_term - _FRAMING

    recent = dates.recent(text, today)
    relative = dates.relative(text, today) + recent
    spans = (dates.absolute(text, today) + relative)[:_MOST_SPANS]
    if not spans and says("LOOKING_BACK", text):
        spans = dates.latest_weekdays(text, today)[:_MOST_SPANS]
    # "What did we discuss yesterday?" is about a day, and "I'm tired today" is not.
    if relative:
        about -= _keys_in(text) - _keys_in(dates.without_dates(text) if recent else dates.without_relative(text))
    other = not (stemmers.is_english(text, distinct) or pattern("[가-힣]").search(text))
    asks = _says("REQUESTING", text, other)
    subject = (about & _keys_in(dates.without_dates(text)) if spans else about) - _OVERVIEW_WORDS
    overview = _overview(text, bool(spans), bool(subject)) if asks or not subject else None
    if overview is Overview.PERIOD:
        about, spans = frozenset(), dates.before(spans, today) if says("BEFORE", text) else spans
    if vague := not (about - _PLEASANTRIES or relative or overview is Overview.PERIOD):
        about = every_term

    stems = {
        key_of(own[0]): others
        for word, others in stemmers.stems_in(written, stemmers.candidates_for(distinct)).items()
        if (own := terms(word))
    }
    whole = frozenset(key_of(term) for word in words if len(word) > 3 and word[0] < "\u0e00" for term in terms_of(word))
    about_the_assistant = says("YOU_SAID", text)
    if overview or (asks and (about_the_assistant or says("RECALLING", text))):
        purpose = Purpose.RECALL
    elif asks and _is_personal(text, distinct):
        purpose = Purpose.ADVICE if _says("ADVISING", text, other) else Purpose.PERSONAL
    elif asks and _says("SUGGESTING", text, other):
        purpose = Purpose.ADVICE
    else:
        purpose = Purpose.GENERAL if not vague and len(about - _PLEASANTRIES) > 2 * (not asks) else Purpose.SMALL_TALK
    wants = says("ASKS_WHEN", text), says("ASKS_HOW_MANY", text), about_the_assistant
    return Query(found, about, vague, spans, *wants, stems, whole - _DATING, asks, purpose, overview, bool(subject))


def _says(name: str, text: str, in_another_language: bool) -> bool:
    return says(name, text) or (
        in_another_language and bool(pattern(getattr(other_languages, name)).search(fold(text)))
    )


def _overview(text: str, has_dates: bool, has_subject: bool) -> Overview | None:
    if (
        has_dates
        and not has_subject
        and (
            (says("REQUESTING", text) and says("LOOKING_BACK", text))
            or len(search_words(dates.without_dates(text))) < 2
        )
    ):
        return Overview.PERIOD
    kinds = ("ABOUT_ME", Overview.USER), ("LAST_TIME", Overview.LAST_CONVERSATION), ("SEQUENCE", Overview.SEQUENCE)
    return next((kind for name, kind in kinds if says(name, text)), None)


def _is_personal(text: str, words: set[str]) -> bool:
    return says("OWN_LIFE", text) if stemmers.is_english(text, words) else disclosure.speaks_of_self(fold(text), words)


def _ends(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS // 2]} {text[-_CHARACTERS // 2 :]}"
