"""Guesses whether a message amends the one before it. If so, a prompt quotes both; no stored fact changes."""

from turnkeeper.text import english
from turnkeeper.text.patterns import pattern, says
from turnkeeper.text.terms import terms


def may_amend(old: str | None, following: str) -> bool:
    """Whether `following` corrects or refers back to `old`, shares a term with it, or both have a number or a name."""
    if not old or says("CORRECTING", following) or says("LEANING", following):
        return True
    kinds = (pattern(kind) for kind in (english.A_NUMBER, english.A_NAME))
    return any(kind.search(old) and kind.search(following) for kind in kinds) or not set(terms(old)).isdisjoint(
        terms(following)
    )
