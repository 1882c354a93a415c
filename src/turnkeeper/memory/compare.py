"""Decides whether a claim repeats a stored fact, and what it takes over from one that it replaces."""

import unicodedata

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope
from turnkeeper.memory import eligibility
from turnkeeper.memory.rules.statements import fact_in, subjects
from turnkeeper.text import wording


def normalised(text: str) -> str:
    """The text without differences of case, spacing and closing punctuation. Symbols and accents are kept."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).replace("’", "'").split()).rstrip(".!。 ")


def same_text(old: str, new: str) -> bool:
    return normalised(old) == normalised(new)


def same_fact(old: Claim, new: Claim) -> bool:
    """Whether the claims have the same text or, if a rule extracted one of them, the same topic and value."""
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
    """Whether `old` was extracted by a rule, and `new` comes from the same message and says all that it does."""
    if not old.by_rule or new.by_rule or set(old.source_ids).isdisjoint(new.source_ids):
        return False
    return same_fact(old, new) or set(wording.content_stems(old.content)) <= set(wording.content_stems(new.content))


def contradicts(old: Claim, new: Claim) -> bool:
    """Whether, by their words, they give different values to something that has only one, such as a home town."""
    before, after = fact_in(old.content), fact_in(new.content)
    same_topic = bool(before and after and before.exclusive and before.topic == after.topic)
    return same_topic and old.subject == new.subject and not same_fact(old, new)


def coexists(old: Claim, new: Claim) -> bool:
    """Whether both can be true: they are about different people or situations, or are two safety facts.

    This is the fallback for when there is no verifier to ask.
    """
    before, after = fact_in(old.content), fact_in(new.content)
    if any(read(old.content) != read(new.content) for read in (subjects, wording.situation_of)):
        return True
    return bool(before and after and before.topic != after.topic and eligibility.is_safety(old))


def may_replace(old: Claim, new: Claim) -> bool:
    """Whether the claims' types and scopes allow `new` to replace `old`.

    Episodes neither replace nor are replaced. A session's claim cannot replace one of a wider scope. An agent's claim
    cannot replace another scope's safety fact, unless it says that the fact has ended.
    """
    if MemoryType.EPISODE in (old.type, new.type) or (new.scope is Scope.SESSION and old.scope is not Scope.SESSION):
        return False
    return not (
        eligibility.is_safety(old) and new.scope is Scope.AGENT and old.scope is not Scope.AGENT and not new.ends
    )


def outranks(old: Claim, new: Claim) -> bool:
    """Whether `old` is the application's, and `new` is a different claim that nobody vouched for."""
    return old.method is Method.APPLICATION and not new.vouched and not same_fact(old, new)


def inheriting(new: Claim, old: Claim) -> Claim:
    """`new`, with what it inherits from the version that it replaces, such as the key and a chosen scope.

    A claim that is scoped to an agent is never widened.
    """
    if new.scope is Scope.PROJECT and old.scope is Scope.USER:
        # The old version applies in every project, so its correction must too.
        new = replace(new, scope=Scope.USER, scope_id=None)
    new = replace(
        new,
        key=old.key or new.key,
        category=new.category or old.category,
        standing=new.standing or (old.standing and (new.by_rule or old.vouched)),
        safety=(new.standing and eligibility.is_safety(old)) or new.safety,
        sensitive=True if old.sensitive else new.sensitive,
        importance=max(new.importance, old.importance),
        metadata=old.metadata if new.metadata is None else new.metadata,
    )
    chosen = (old.vouched or old.scope is Scope.SESSION) and old.scope is not Scope.USER
    return replace(new, scope=old.scope, scope_id=old.scope_id) if chosen and new.scope is Scope.USER else new
