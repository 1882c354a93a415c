"""Checks a proposer who says that one fact replaces another."""

from turnkeeper.memory import wording
from turnkeeper.memory.corrections import is_correcting, revise
from turnkeeper.memory.statements import contradicts, fact_in, situation_of, subjects


def coexists(old: str, new: str, evidence: str, *, adjacent: bool = False) -> bool:
    """Whether both plainly hold: they are about different people or situations, or are two items of a list."""
    if subjects(old) != subjects(new) or situation_of(old) != situation_of(new):
        return True
    before, after = fact_in(old), fact_in(new)
    # "It's 1043 now" points back at one item. "I speak French now" stands by itself, and adds one.
    leaning = adjacent and fact_in(evidence) is None
    if not (before and after) or before.topic == after.topic or revise(old, evidence, adjacent=leaning):
        return False
    additive = before.kind == "fact" and not before.exclusive and not after.exclusive
    return additive and not before.topic.startswith(("trade", "habit"))


def corrects(old: str, new: str, evidence: str, *, adjacent: bool) -> bool:
    """Whether there are grounds to believe a model that says `new` replaces `old`."""
    if coexists(old, new, evidence, adjacent=adjacent):
        return False
    if contradicts(old, new) or revise(old, evidence, adjacent=adjacent):
        return True
    shared = set(wording.meaning(old)) & set(wording.meaning(f"{new} {evidence}"))
    return bool(shared) and (is_correcting(evidence) or wording.is_negated(old) != wording.is_negated(new))
