"""The checks on a quote that hold in every language."""

import re
import unicodedata

from turnkeeper.text.patterns import loose

LONGEST_QUOTE = 600
# What chat clients wrap retrieved text and attachments in. One that is never closed runs to the end.
_DOCUMENTS = (
    r"<(context|sources?|documents?|docs?|files?|attachments?|(?:search_|tool_)?results?)(?:\s[^<>]{0,500})?>"
    r"(?s:.*?)(?:</\1\s*>|\Z)"
)
GAP = re.compile(r"\[document\]|\[…\]")
"""Where text was left out, so that no quote runs across it."""
_AROUND = '"“”「」«»'
_MARKS = dict.fromkeys("'’‘", "['’‘]") | dict.fromkeys('"“”', '["“”]')


def without_documents(text: str) -> str:
    """`text` with a placeholder for each document that a client put into it."""
    return loose(_DOCUMENTS).sub("\n[document]\n", text) if "<" in text else text


def abridged(text: str, most: int) -> str:
    """Its start and its end, where a question or an offer usually stands."""
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-(most // 2) :]}"


def glimpse(text: str, size: int) -> str:
    """`abridged` to about this many bytes, which unlike characters cost about the same in every script."""
    return abridged(text, size * len(text) // max(len(text.encode()), 1))


def opening(text: str) -> str:
    """What stands in for a quote: the start of the user's own words."""
    return next((part.strip() for part in GAP.split(without_documents(text)) if part.strip()), "")[:LONGEST_QUOTE]


def quoted_in(text: str, quote: str) -> str | None:
    """The quote as `text` spells it. A model may change its case, its spacing, its quotation marks and its end."""
    wanted = "".join(unicodedata.normalize("NFC", quote[: 2 * LONGEST_QUOTE]).split())
    wanted = wanted.lstrip(_AROUND).rstrip(f"{_AROUND}.!?。,…")
    if not wanted:
        return None
    spelt = r"\s*+".join(_MARKS.get(character) or re.escape(character) for character in wanted)
    found = re.search(rf"{spelt}[.!?。]?", unicodedata.normalize("NFC", text), re.IGNORECASE)
    return found[0][:LONGEST_QUOTE] if found else None


def unspelt(claim: str, source: str) -> list[str]:
    """The claim's names and numbers that `source` lacks. They may be fair, as a resolved date is, or invented."""
    known = source.casefold()
    numbers = set(re.findall(r"\d+", known.replace(",", "")))
    found = re.findall(r"\d{4}-\d\d-\d\d|\d[\d,]*\d|\d|(?<=[^\s.!?] )[A-Z][^\W\d]+", claim)
    missing = (
        each
        for each in found
        if (each.replace(",", "") not in numbers if each[0].isdigit() else each.casefold() not in known)
    )
    return list(dict.fromkeys(missing))
