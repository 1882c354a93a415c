"""How many tokens of excerpts a message is worth: almost none for small talk, most for a question about the past."""

from typing import NamedTuple

from turnkeeper.recall.query import Overview, Purpose, Query

MOST_TOKENS = 2880
_LEAST_TOKENS = 200


class _Scale(NamedTuple):
    """Tokens for matches grow to `most`, as the best match's coverage goes from `low` to `high`."""

    low: float
    high: float
    most: int
    statements: int


_SCALES = {
    Purpose.SMALL_TALK: _Scale(0, 1, _LEAST_TOKENS, 0),
    Purpose.GENERAL: _Scale(0.45, 0.85, 1800, 110),
    Purpose.ADVICE: _Scale(0.25, 0.7, 1800, 300),
    Purpose.PERSONAL: _Scale(0, 0.35, MOST_TOKENS, 1400),
    Purpose.RECALL: _Scale(0, 0.3, MOST_TOKENS, 1400),
}


class Need(NamedTuple):
    matches: int
    """Tokens for the messages that search found."""
    broad: bool
    """Whether weak matches are wanted too, since the answer may lie in any of many messages."""
    statements: int
    """With no memory model, tokens for what the user has told of themselves, whether or not it matches."""


def is_broad(query: Query, names_a_speaker: bool) -> bool:
    return query.purpose not in (Purpose.SMALL_TALK, Purpose.GENERAL) or (query.asks and names_a_speaker)


def of(query: Query, coverage: float, names_a_speaker: bool) -> Need:
    """`coverage` is the share of the query that the best matches have."""
    broad = is_broad(query, names_a_speaker)
    if broad and (names_a_speaker or query.overview is Overview.SEQUENCE):
        return Need(MOST_TOKENS, broad, 0)
    scale = _SCALES[query.purpose]
    share = min(max((coverage - scale.low) / (scale.high - scale.low), 0), 1)
    statements = scale.statements if query.overview in (None, Overview.USER) else 0
    matches = _LEAST_TOKENS + int((scale.most - _LEAST_TOKENS) * share)
    # A message that asks for nothing has no advice for the user's constraints to shape.
    return Need(matches, broad, statements) if query.asks else Need(matches + statements, broad, 0)
