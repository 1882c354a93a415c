"""Decides which facts apply to a message: by their search words, by questions about the past, and by scope."""

from collections.abc import Mapping, Sequence

from turnkeeper.domain.cache import memoised
from turnkeeper.domain.memory import Claim, Method, Scope
from turnkeeper.memory.rules.statements import fact_in
from turnkeeper.text.patterns import says
from turnkeeper.text.terms import fold, split_words, terms

# Most languages inflect the end of a word, so its start stands for all of its forms.
_STEM = 5
_WIDTH = {scope: width for width, scope in enumerate(Scope)}


@memoised(8192)
def stems(text: str) -> frozenset[str]:
    """The starts of the text's words. Alphabetic words of one or two letters are skipped, as they rarely mean much."""
    # `terms` strips English endings, which can damage a word of another language, so whole words are added too.
    whole = (word for word in split_words(text) if len(word) >= _STEM and word[0] < "\u0e00" and terms(word))
    return frozenset(term[:_STEM] for term in (*terms(text), *whole) if len(term) > 2 or term[0] >= "\u0e00")


def is_asked_for(claim: Claim, asked: frozenset[str]) -> bool:
    """Whether the message's stems, `asked`, include a search word that the memory model gave the claim."""
    return bool(claim.found_by) and not claim.by_rule and not asked.isdisjoint(stems(claim.found_by))


def asks_about_the_past(question: str, corrected: Sequence[Claim]) -> bool:
    if says("ABOUT_THE_PAST", question):
        return True
    spaced, whole = f" {' '.join(split_words(question))} ", fold(question)
    cues = filter(None, (" ".join(split_words(word)) for claim in corrected for word in claim.past_words))
    # Korean, Chinese and Japanese join a word to its neighbours.
    return any(cue in whole if cue[0] >= "\u0e00" else f" {cue} " in spaced for cue in cues)


def overridden(claims: Mapping[str, Claim]) -> list[str]:
    """The ids of the claims that are overridden by a claim about the same fact in a narrower scope.

    The application's claims are overridden only by ones that are vouched for.
    """
    if len({claim.scope for claim in claims.values()}) < 2:
        return []
    narrowest_by_name: dict[str, Claim] = {}
    found = []
    for identity, claim in sorted(claims.items(), key=lambda pair: _WIDTH[pair[1].scope]):
        fact = None if claim.key else fact_in(claim.content)
        if name := claim.key or (f"{claim.subject}\0{fact.topic}" if fact and fact.exclusive else None):
            narrowest = narrowest_by_name.setdefault(name, claim)
            if narrowest.scope is not claim.scope and (narrowest.vouched or claim.method is not Method.APPLICATION):
                found.append(identity)
    return found
