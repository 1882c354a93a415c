"""Reads what a statement says: its content words, its negation, its hedges, and whose words it is."""

from turnkeeper.domain.languages import english, korean, pattern
from turnkeeper.recall.terms import fold, stem_of, words

_ALIKE = {stem_of(word): stem_of(line[0]) for line in english.ALIKE + korean.ALIKE for word in line}
_FILLERS = frozenset(map(stem_of, english.FILLERS + korean.FILLERS))
_PASTED = (
    r"(?s:```.*?(?:```|\Z))|(?m:^[ \t]*>.*$)"
    # A quoted name is a word or two. Anything longer is somebody's text.
    r"|[\"“](?:[^\s\"“”]+\s+){2,}[^\"“”]*[\"”]|(?<!\w)['‘](?:\S+[ ]){2,80}?\S*['’](?!\w)"
    rf"|(?i:{english.TASKS}|{korean.TASKS})[^:.!?\n]{{0,60}}:\s(?s:.*)"
)


def meaning(text: str) -> list[str]:
    """Content words in order, with fillers left out and like words made one."""
    return [_ALIKE.get(word, word) for word in words(text) if word not in _FILLERS]


def gist(text: str) -> str:
    """The same for two texts that differ only in case, spacing or closing punctuation."""
    return " ".join(fold(text).split()).rstrip(".!。 ")


def is_negated(text: str) -> bool:
    return len(pattern(english.NEGATION, korean.NEGATION).findall(fold(text))) % 2 == 1


def hedges(clause: str, sentence: str) -> set[str]:
    reaches = (
        (fold(sentence), english.SENTENCE_HEDGES, korean.SENTENCE_HEDGES),
        (fold(clause), english.CLAUSE_HEDGES, korean.CLAUSE_HEDGES),
    )
    return {kind for text, ours, theirs in reaches for kind in ours if pattern(ours[kind], theirs[kind]).search(text)}


def people(text: str) -> set[str]:
    """The people other than the speaker whom `text` mentions by role or pronoun."""
    found = pattern(english.OTHER_PEOPLE, korean.OTHER_PEOPLE).findall(fold(text))
    return {next(iter(meaning(person)), person) for person in found}


def clauses(sentence: str) -> list[str]:
    return pattern(f"(?i:{english.CLAUSE_BREAK})", korean.CLAUSE_BREAK).split(sentence)


def is_question(clause: str) -> bool:
    return clause.rstrip("\"'”’) !").endswith(("?", "？")) or bool(
        pattern(english.ASKING, korean.ASKING).search(fold(clause))
    )


def is_standing(text: str) -> bool:
    return bool(pattern(english.STANDING, korean.STANDING).search(fold(text)))


def own_words(text: str) -> str:
    """`text` with what the user pasted or quoted blanked out. Offsets do not change."""
    return pattern(_PASTED).sub(lambda pasted: "\n" * len(pasted[0]), text)
