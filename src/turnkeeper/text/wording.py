"""Reads what a statement says: its words, its negation, its hedges, and whose words it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnkeeper.domain.cache import memoised, per_word
from turnkeeper.text import english, hangul, korean
from turnkeeper.text.patterns import either, occurs, pattern, says
from turnkeeper.text.terms import fold, split_words, stem_of

_SYNONYMS = {stem_of(word): stem_of(line[0]) for line in english.ALIKE + korean.ALIKE for word in line}
_SYNONYMS |= {
    stem_of(past): _SYNONYMS.get(stem_of(verb), stem_of(verb)) for verb, *forms in english.IRREGULAR for past in forms
}
_FILLERS = frozenset(map(stem_of, english.FILLERS + korean.FILLERS))
NO_SUBJECT = english.NO_SUBJECT.replace("{irregular}", f"(?:{'|'.join(forms[1] for forms in english.IRREGULAR)})")
_HEDGING = f"{english.HEDGING}|{korean.HEDGING}"
_PASTED = (
    r"(?s:```.*?(?:```|\Z))|(?m:^[ \t]*>.*$)"
    # A quoted name is a word or two. Anything longer is somebody's text.
    r"|[\"“](?:[^\s\"“”]++\s++){2}[^\"“”]*+[\"”]|(?<!\w)['‘](?:[^\s'‘’]++ ){2}(?:[^'‘’\n]|(?<=\w)['’](?=\w))*+['’]"
    rf"|(?i:{english.TASKS}|{korean.TASKS})[^:.!?\n]{{0,60}}+:\s(?s:.*)"
    rf"|(?i:{english.TASKS}|{korean.TASKS})[^\n]{{0,80}}+\n\s*\n(?s:.*)|:\s*[\"“][^\"“”]*+[\"”]"
    rf"|(?i:{english.DOCUMENT}|{korean.DOCUMENT})[^.?!\n]{{0,60}}+[.?!]\s(?s:.*)"
)
# A quick test: ASCII text with none of these characters, and no match of this pattern, has nothing pasted in it.
_PASTE_CHARACTERS = frozenset('`>":\n')
_MAY_BE_PASTED = rf"(?<!\w)'|{english.DOCUMENT}"


class Token(NamedTuple):
    word: str
    """As written, in lower case."""
    stem: str
    """Empty if the word carries no content. Synonyms share a stem."""


def tokens(text: str, like: Sequence[Token] = ()) -> list[Token]:
    """Every word, and the commas. A word that is a form of one in `like` gets that one's stem."""
    words = [word for part in pattern(r",(?!\d)").split(text) for word in (",", *split_words(part))][1:]
    stems = ("" if word == "," else stem_of(word) for word in words)
    found = [
        Token(w, "" if stem in _FILLERS else _SYNONYMS.get(stem, stem)) for w, stem in zip(words, stems, strict=True)
    ]
    missing = [token for token in like if token.stem and all(token.stem != other.stem for other in found)]
    return [next((Token(t.word, m.stem) for m in missing if _is_form(t, m)), t) for t in found] if missing else found


def _is_form(token: Token, of: Token) -> bool:
    if "가" <= of.stem[-1] <= "힣":
        if pattern(korean.VERB).search(of.word) and hangul.verb_roots(of.word) & hangul.verb_roots(token.word):
            return True
        return hangul.is_form_of(token.word, of.stem)
    # People clip long words, as in "prod" and "admin".
    return (
        token.word.isalpha()
        and len(token.word) >= 4
        and len(of.word) >= len(token.word) + 4
        and of.word.startswith(token.word)
    )


def content_stems(text: str) -> list[str]:
    """The stems of the content words in order, with fillers left out and synonyms mapped to one stem."""
    return list(filter(None, map(_content_stem, split_words(text))))


@per_word
def _content_stem(word: str) -> str:
    return "" if (stem := stem_of(word)) in _FILLERS else _SYNONYMS.get(stem, stem)


def readings(sentence: str) -> list[str]:
    """The sentence, what it plainly implies, and each with the "I" or "my" that a speaker left out."""
    implied = folded = pattern(english.PREAMBLE).sub("", fold(sentence))
    for phrase, sense in (english.IMPLICATIONS | korean.IMPLICATIONS).items():
        implied = pattern(phrase).sub(sense, implied)
    found = [folded, implied]
    for text in (folded, implied):
        for opening, word in ((NO_SUBJECT, "i "), (english.NO_OWNER, "my ")):
            found.append(pattern(opening).sub(word, text, count=1))
    # "In college I studied geology" also reads with its setting last.
    found += [pattern(english.FRONTED).sub(r"\g<rest> \g<setting>", text.rstrip(".!")) for text in (folded, implied)]
    return list(dict.fromkeys(found))


def unhedged(text: str) -> str:
    """`text` without the words that only hedge it, which a paraphrase is free to change."""
    markers = (
        english.CLAUSE_HEDGES["consider"],
        english.CLAUSE_HEDGES["wish"],
        english.CLAUSE_HEDGES["plan"],
        _HEDGING,
    )
    return pattern(*markers).sub(lambda found: " not " if found[0] == "won't" else " ", fold(text))


def normalise(text: str) -> str:
    """The same for two texts that differ only in case, accents, spacing or closing punctuation."""
    return " ".join(fold(text).split()).rstrip(".!。 ")


def is_korean(text: str) -> bool:
    return not text.isascii() and bool(pattern("[가-힣]").search(fold(text)))


def is_negated(text: str) -> bool:
    return len(pattern(english.NEGATION, korean.NEGATION).findall(fold(text))) % 2 == 1


def hedges(clause: str, sentence: str, message: str) -> set[str]:
    reaches = (
        (fold(message), english.MESSAGE_HEDGES, korean.MESSAGE_HEDGES),
        (fold(sentence), english.SENTENCE_HEDGES, korean.SENTENCE_HEDGES),
        (fold(clause), english.CLAUSE_HEDGES, korean.CLAUSE_HEDGES),
    )
    found = {
        kind
        for text, in_english, in_korean in reaches
        for kind in in_english
        if text and occurs(in_english[kind], in_korean[kind], text)
    }
    return found | {"plan"} if occurs(english.FUTURE, korean.FUTURE, fold(clause)) else found


def is_play(text: str) -> bool:
    """Whether it says that something is a joke or make-believe."""
    return occurs(english.MESSAGE_HEDGES["play"], korean.MESSAGE_HEDGES["play"], fold(text))


def takes_back(following: str) -> bool:
    """Whether the text that follows a statement opens by retracting it, as "no, wait" does."""
    return bool(pattern(english.SECOND_THOUGHTS, korean.SECOND_THOUGHTS).match(fold(following[:80])))


def people(text: str) -> set[str]:
    """The people other than the speaker whom `text` mentions by role or pronoun."""
    found = pattern(english.OTHER_PEOPLE, korean.OTHER_PEOPLE).findall(fold(text))
    return {next(iter(content_stems(person)), person) for person in found}


def clauses(sentence: str) -> list[str]:
    return pattern(f"(?i:{english.CLAUSE_BREAK})", korean.CLAUSE_BREAK).split(sentence)


def about_whom(sentence: str) -> Iterator[tuple[str, set[str]]]:
    """Each clause, with the other people who are its subject. A clause with no subject keeps the previous clause's."""
    subjects: set[str] = set()
    for clause in clauses(sentence):
        opening = fold(clause[:60])
        if named := pattern(english.ANOTHER_SUBJECT, korean.ANOTHER_SUBJECT).match(opening):
            subjects = people(named[0])
        elif pattern(english.OWN_SUBJECT, korean.OWN_SUBJECT).search(opening):
            subjects = set()
        yield clause, subjects


def is_question(clause: str) -> bool:
    asks = occurs(english.ASKING, korean.ASKING, fold(clause))
    return asks or clause.rstrip("\"'”’) !").endswith(("?", "？"))


def situation_of(text: str) -> frozenset[str]:
    """The stems of a preference's condition, such as "at work". Empty if there is none."""
    return frozenset(content_stems(" ".join(either("SITUATION").findall(text))) if says("PREFERRING", text) else ())


def is_standing(text: str) -> bool:
    return occurs(english.STANDING, korean.STANDING, fold(text))


@memoised(16)
def own_words(text: str) -> str:
    """`text` with what the user pasted or quoted blanked out. Offsets do not change."""
    if text.isascii() and _PASTE_CHARACTERS.isdisjoint(text) and not occurs(_MAY_BE_PASTED, "", text.lower()):
        return text
    return pattern(_PASTED).sub(lambda pasted: "\n" * len(pasted[0]), text)
