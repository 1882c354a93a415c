"""Reads a sentence as a correction of an earlier statement, and gives the fact as it now stands.

A wrong correction both retires a true fact and invents another, so each form asks for two things: words that
say something changed, and a tight fit with the old statement. Both must be short and plain.
"""

from turnkeeper.domain.languages import english, pattern, says
from turnkeeper.domain.memo import memoised
from turnkeeper.memory import alignment, statements, wording
from turnkeeper.memory.comparing import New, Old, Revision, means_now, other_subject, withdrawn_in, words_in
from turnkeeper.memory.forms import anaphora, announcement, ending, restatement, revalue, update, withdrawal
from turnkeeper.memory.statements import contradicts, plain, subjects, trimmed
from turnkeeper.memory.swapping import CUES
from turnkeeper.recall.terms import terms

# In content words. Longer statements share words with too much else.
_LONGEST_OLD, _LONGEST_NEW = 8, 12
# In words. Only in a message this short can a bare value be a correction.
_SHORT_MESSAGE = 16


def is_correcting(text: str) -> bool:
    return says("CORRECTING", text)


def may_amend(old: str | None, following: str) -> bool:
    """Whether a message leans on the one before it, or gives a value of a kind that that one has."""
    if not old or is_correcting(following) or says("LEANING", following):
        return True
    kinds = (pattern(kind) for kind in (english.A_NUMBER, english.A_NAME))
    return any(kind.search(old) and kind.search(following) for kind in kinds) or not set(terms(old)).isdisjoint(
        terms(following)
    )


def may_correct(sentence: str, message: str) -> bool:
    return _read(sentence, message) is not None


def revise(old: str, sentence: str, *, adjacent: bool, message: str = "") -> Revision | None:
    """What `old` becomes if `sentence` corrects it. `adjacent` is whether `old` was only just said."""
    if (new := _read(sentence, message or sentence)) is None:
        return None
    words = words_in(plain(old))
    # "It" or "she" may be whomever the old statement was about.
    if len(words) > _LONGEST_OLD or (subjects(old) != subjects(new.text) and (subjects(new.text) or not adjacent)):
        return None
    earlier = Old(trimmed(old), words, adjacent)
    for clause in reversed(new.clauses):
        if contradicts(old, clause):
            # "I moved from Seoul to Busan" would keep the old value in the new fact.
            swapped = withdrawal(earlier._replace(adjacent=True), new)
            return Revision(
                swapped.content if swapped else new.text if wording.is_negated(clause) else trimmed(clause), 9
            )
    if not adjacent and set(words).isdisjoint(words_in(" ".join(wording.readings(new.text)[:2]))):
        return None
    if not words or not says("CORRECTABLE", plain(old)):
        return None
    forms = [withdrawal, update, revalue, restatement, ending, anaphora, announcement]
    if alignment.is_past(plain(old)) or wording.hedges(old, old, old) - {"plan"} or says("VAGUE", old):
        # What happened stays so, unless the user has only just misreported it.
        forms = [withdrawal, anaphora] if adjacent and says("MISTAKEN", new.message) else []
    if (withdrawn := withdrawn_in(new)) and withdrawn.isdisjoint(wording.meaning(old)):
        # It names what it replaces, and that is something else.
        forms = [form for form in forms if form in (restatement, anaphora)]
    if other_subject(earlier, new):
        # "My doctor changed my dose" still names the thing that changed.
        forms = [form for form in forms if form is update]
    found = next(filter(None, (form(earlier, new) for form in forms)), None)
    return found if found and not statements.repeats(old, found.content) else None


def suspects(old: str, sentence: str, *, adjacent: bool, message: str) -> bool:
    """Whether `sentence` reads like a correction of `old`, even if what it changes cannot be told."""
    new, words = _read(sentence, message), words_in(plain(old))
    if new is None or not new.brief or not 0 < len(words) <= _LONGEST_OLD or says("VAGUE", old):
        return False
    if not set(words_in(new.text)) - {*words, *CUES} or other_subject(Old(old, words, adjacent), new):
        return False
    changed = says("CHANGED", message) or says("INSTEAD", message)
    if adjacent and (changed or says("MISTAKEN", message)):
        return True
    return (
        bool(changed or means_now(new))
        and subjects(old) == subjects(new.text)
        and not set(words).isdisjoint(words_in(new.text))
    )


@memoised(256)
def _read(sentence: str, message: str) -> New | None:
    brief = len(message.split()) <= _SHORT_MESSAGE
    if not is_correcting(message if brief else sentence) or statements.is_remark(plain(sentence)):
        return None
    clauses = wording.clauses(sentence)
    said = tuple(
        clause for clause in clauses if statements.is_asserted(clause, sentence, message, allowing=("past", "plan"))
    )
    text = trimmed(sentence if len(said) == len(clauses) else " ".join(said))
    return New(text, said, brief, message) if text and len(words_in(text)) <= _LONGEST_NEW else None
