"""Decides whether a claim repeats a stored fact, and what it takes over from one that it replaces."""

import unicodedata

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope
from turnkeeper.memory import eligibility
from turnkeeper.memory.rules.statements import fact_in, subjects
from turnkeeper.text import wording


def normalised(text: str) -> str:
    """Without the differences of case, spacing and closing punctuation. Signs and accents count."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).replace("’", "'").split()).rstrip(".!。 ")


def same_text(old: str, new: str) -> bool:
    return normalised(old) == normalised(new)


def same_fact(old: Claim, new: Claim) -> bool:
    """Equal texts are one fact. So is a sentence that a rule kept, and another wording of just that sentence."""
    if old.subject.casefold() != new.subject.casefold() and (old.by_rule or new.by_rule):
        return False
    if same_text(eligibility.attributed(old.subject, old.content), eligibility.attributed(new.subject, new.content)):
        return old.ends == new.ends
    if not (old.by_rule or new.by_rule) or wording.is_negated(old.content) != wording.is_negated(new.content):
        return False
    before, after = fact_in(old.content), fact_in(new.content)
    if not (before and after and before.topic == after.topic and same_text(before.value, after.value)):
        return False
    return before.exclusive or wording.content_stems(old.content) == wording.content_stems(new.content)


def rewords(old: Claim, new: Claim) -> bool:
    """Whether `new` says all that a rule took from the same message."""
    if not old.by_rule or new.by_rule or set(old.source_ids).isdisjoint(new.source_ids):
        return False
    return same_fact(old, new) or set(wording.content_stems(old.content)) <= set(wording.content_stems(new.content))


def contradicts(old: Claim, new: Claim) -> bool:
    """Whether both give a value to something that has only one, going by their words."""
    before, after = fact_in(old.content), fact_in(new.content)
    same_topic = bool(before and after and before.exclusive and before.topic == after.topic)
    return same_topic and old.subject == new.subject and not same_fact(old, new)


def coexists(old: Claim, new: Claim) -> bool:
    """With no verifier to ask: whether they are of different people or situations, or are two allergies."""
    before, after = fact_in(old.content), fact_in(new.content)
    if any(read(old.content) != read(new.content) for read in (subjects, wording.situation_of)):
        return True
    return bool(before and after and before.topic != after.topic and eligibility.is_safety(old))


def may_replace(old: Claim, new: Claim) -> bool:
    """A wish for one conversation replaces nothing lasting, and what an agent is told lifts no wider warning."""
    if MemoryType.EPISODE in (old.type, new.type) or (new.scope is Scope.SESSION and old.scope is not Scope.SESSION):
        return False
    return not (
        eligibility.is_safety(old) and new.scope is Scope.AGENT and old.scope is not Scope.AGENT and not new.ends
    )


def outranks(old: Claim, new: Claim) -> bool:
    return old.method is Method.APPLICATION and not new.vouched and not same_fact(old, new)


def inheriting(new: Claim, old: Claim) -> Claim:
    """A correction keeps its fact's name, and a scope that was chosen for it. An agent's never widens."""
    if new.scope is Scope.PROJECT and old.scope is Scope.USER:
        # It corrects what holds everywhere, so it must reach everywhere.
        new = replace(new, scope=Scope.USER, scope_id=None)
    new = replace(
        new,
        key=old.key or new.key,
        category=new.category or old.category,
        standing=new.standing or (old.standing and (new.by_rule or old.vouched)),
        safety=(new.standing and eligibility.is_safety(old)) or new.safety,
        sensitive=True if old.sensitive else new.sensitive,
        importance=max(new.importance, old.importance),
    )
    chosen = (old.vouched or old.scope is Scope.SESSION) and old.scope is not Scope.USER
    return replace(new, scope=old.scope, scope_id=old.scope_id) if chosen and new.scope is Scope.USER else new
