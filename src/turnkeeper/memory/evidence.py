"""Checks quotes against their source messages, and shortens messages for a model. It works in any language."""

import re
import unicodedata

from turnkeeper.text.patterns import loose

LONGEST_QUOTE = 600
# The tags that chat clients wrap retrieved text and attachments in. An unclosed tag runs to the end of the text.
_DOCUMENTS = (
    r"<(context|sources?|documents?|docs?|files?|attachments?|(?:search_|tool_)?results?)(?:\s[^<>]{0,500})?>"
    r"(?s:.*?)(?:</\1\s*>|\Z)"
)
GAP = re.compile(r"\[document\]|\[…\]")
"""Matches the placeholders for omitted text. A quote must not run across one."""
_ENCLOSING_QUOTES = '"“”「」«»'
_QUOTE_PATTERNS = dict.fromkeys("'’‘", "['’‘]") | dict.fromkeys('"“”', '["“”]')


def without_documents(text: str) -> str:
    """`text` with a placeholder for each document that a client put into it."""
    return loose(_DOCUMENTS).sub("\n[document]\n", text) if "<" in text else text


def abridged(text: str, most: int) -> str:
    """About `most` characters from the text's start and end, where a question or an offer usually is."""
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-(most // 2) :]}"


def glimpse(text: str, size: int) -> str:
    """`abridged` to about this many bytes, which unlike characters cost about the same in every script."""
    return abridged(text, size * len(text) // max(len(text.encode()), 1))


def opening(text: str) -> str:
    """The start of the user's own words, for use when a claim has no valid quote."""
    return next((part.strip() for part in GAP.split(without_documents(text)) if part.strip()), "")[:LONGEST_QUOTE]


def quoted_in(text: str, quote: str) -> str | None:
    """The quote as `text` spells it, or None if it is not there.

    Case, spacing, quotation marks and closing punctuation are ignored, since models change them.
    """
    wanted = "".join(unicodedata.normalize("NFC", quote[: 2 * LONGEST_QUOTE]).split())
    wanted = wanted.lstrip(_ENCLOSING_QUOTES).rstrip(f"{_ENCLOSING_QUOTES}.!?。,…")
    if not wanted:
        return None
    pattern = r"\s*+".join(_QUOTE_PATTERNS.get(character) or re.escape(character) for character in wanted)
    found = re.search(rf"{pattern}[.!?。]?", unicodedata.normalize("NFC", text), re.IGNORECASE)
    return found[0][:LONGEST_QUOTE] if found else None


def missing_from_source(claim: str, source: str) -> list[str]:
    """The claim's names and numbers that `source` lacks. Each may be derived, like a resolved date, or invented."""
    known = source.casefold()
    numbers = set(re.findall(r"\d+", known.replace(",", "")))
    found = re.findall(r"\d{4}-\d\d-\d\d|\d[\d,]*\d|\d|(?<=[^\s.!?] )[A-Z][^\W\d]+", claim)
    missing = (
        each
        for each in found
        if (each.replace(",", "") not in numbers if each[0].isdigit() else each.casefold() not in known)
    )
    return list(dict.fromkeys(missing))
