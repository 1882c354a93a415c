"""Stems Korean words by removing particles and endings, so that 동생이 matches 동생은, and 살아요 matches 산다."""

from turnkeeper.text import korean

_FIRST = ord("가")
_FINALS = " ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ"
# Vowels, by their index in a syllable, that an ending contracts with: ㅝ from ㅜ, ㅘ from ㅗ, ㅕ from ㅣ, ㅓ from ㅡ.
_UNCONTRACTED = {14: 13, 9: 8, 6: 20, 4: 18}
_PARTICLES = sorted(
    [
        *((particle, 1, True) for particle in korean.AFTER_CONSONANT),
        *((particle, 1, False) for particle in korean.AFTER_VOWEL),
        *((particle, 1, None) for particle in korean.AFTER_EITHER),
        *((particle, 2, None) for particle in korean.AFTER_TWO_SYLLABLES),
    ],
    key=lambda rule: -len(rule[0]),
)
_ENDINGS = sorted(korean.ENDINGS, key=lambda ending: (-len(ending), ending[0] in _FINALS))
PARTICLES = frozenset(particle for particle, _, _ in _PARTICLES)


def stem(word: str) -> str:
    """A rough stem. It need not be a word, only the same for a word's common forms."""
    if not word.endswith(("입니다", "이었다", "이었어요", "였다", "였어요")) and (verb := _verb_stem(word)):
        if len(verb) > 2 and verb[-1] in "하해":
            return _without_particle(verb[:-1])
        return verb.replace("해", "하")
    # A noun may itself end like a particle or a verb, and 고양이는 must agree with 고양이, 판다가 with 판다.
    noun = _without_particle(word)
    return stem(noun) if noun != word else noun


def _without_particle(word: str) -> str:
    for particle, least, after_consonant in _PARTICLES:
        rest = word.removesuffix(particle)
        if least <= len(rest) < len(word) and after_consonant in (None, _final(rest) != " "):
            return rest
    return word


def _verb_stem(word: str) -> str | None:
    for ending in _ENDINGS:
        jamo = ending[0] if ending[0] in _FINALS else ""
        rest = word.removesuffix(ending[len(jamo) :])
        if not 0 < len(rest) < len(word):
            continue
        if not jamo or rest.endswith("있"):
            return _with_lost_final(rest) if ending[0] in "는네세" else rest
        if _final(rest) == jamo:
            return (_uncontracted if jamo == "ㅆ" else _with_lost_final)(_with_final(rest, " "))
    if len(word) > 2 and word.endswith(("해", "할", "함")):
        return word[:-1] + "하"
    if len(word) > 3 and word.endswith("하려고"):
        return word[:-2]
    for ending in (*korean.SHORT_ENDINGS, ""):
        if word.endswith(ending) and (rest := word.removesuffix(ending)):
            rest = (
                _uncontracted(rest)
                if ending in ("요", "서", "")
                else _with_lost_final(rest)
                if ending == "는"
                else rest
            )
            if (rest in korean.COMMON_STEMS and rest != word) or (
                ending and rest.endswith(("하", "해")) and ending != "는"
            ):
                return rest
    return word[:-1] if len(word) > 2 and word.endswith("하는") else None


def is_form_of(word: str, root: str) -> bool:
    """Whether `word` is `root` and then only particles or endings, however colloquial."""
    return word.startswith(root) and all(syllable in korean.GRAMMATICAL for syllable in word[len(root) :])


def verb_roots(word: str) -> set[str]:
    """Every stem that `word` could be a conjugation of. Two forms of one verb share one: 키움, 키울까, 키워요."""
    roots: set[str] = set()
    for cut in range(len(word), 0, -1):
        head, ending = word[:cut], word[cut:]
        if not "가" <= head[-1] <= "힣" or (ending and ending[0] not in korean.GRAMMATICAL):
            break
        roots |= {head} if ending else set()
        # An ending may add a final consonant to the stem, take its ㄹ or ㅅ, or contract with its vowel.
        if _final(head) in " ㄴㄹㅁㅂㅆ":
            bare = _with_final(head, " ")
            roots |= {bare, _uncontracted(bare), bare.replace("해", "하").replace("돼", "되")}
            if _final(head) in "ㄴㅂ" or ending[:1] in tuple("는네세셔시십"):
                roots.add(_with_final(head, "ㄹ"))
            if ending[:1] in tuple("으어었"):
                roots.add(_with_final(head, "ㅅ"))
    return roots


def ends_in_consonant(word: str) -> bool:
    return _final(word) != " "


def is_past(word: str) -> bool:
    return any("가" <= syllable <= "힣" and syllable not in "있겠" and _final(syllable) == "ㅆ" for syllable in word)


def _with_lost_final(verb: str) -> str:
    """A stem's ㄹ drops before some endings: 산다 and 사는데 are forms of 살다."""
    return whole if _final(verb) == " " and (whole := _with_final(verb, "ㄹ")) in korean.COMMON_STEMS else verb


def _final(word: str) -> str:
    return _FINALS[(ord(word[-1]) - _FIRST) % 28]


def _with_final(word: str, jamo: str) -> str:
    last = ord(word[-1])
    return word[:-1] + chr(last - (last - _FIRST) % 28 + _FINALS.index(jamo))


def _uncontracted(word: str) -> str:
    vowel = (ord(word[-1]) - _FIRST) // 28 % 21
    return word[:-1] + chr(ord(word[-1]) + (_UNCONTRACTED.get(vowel, vowel) - vowel) * 28)
