"""Whether a message may amend the one before it. That brings the two into a prompt together, and changes no fact."""

from turnkeeper.text import english
from turnkeeper.text.patterns import pattern, says
from turnkeeper.text.terms import terms


def may_amend(old: str | None, following: str) -> bool:
    """Whether a message leans on the one before it, or gives a value of a kind that that one has."""
    if not old or says("CORRECTING", following) or says("LEANING", following):
        return True
    kinds = (pattern(kind) for kind in (english.A_NUMBER, english.A_NAME))
    return any(kind.search(old) and kind.search(following) for kind in kinds) or not set(terms(old)).isdisjoint(
        terms(following)
    )
