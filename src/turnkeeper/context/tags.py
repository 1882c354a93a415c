"""The tags of the prompt's own blocks, and the escaping of text that imitates them."""

import re
from itertools import pairwise
from typing import Any

from turnkeeper.domain import pacing

_DISTINCTIVE = "memories|unconfirmed|excerpts|handoff|unverified|digests|today|conversations"
# These are also ordinary markup, in HTML, C# and Maven's files for instance.
_GENERIC = "summary|state|profile|documents"
_ANY = f"{_DISTINCTIVE}|{_GENERIC}"

# For text inside a block, where anything like a tag is escaped.
OUR_TAGS = re.compile(rf"<(?=\s*/?\s*(?:{_ANY})\b)", re.IGNORECASE)

# No part of these patterns reads past the next "<", so a search is linear. A gap may be spelled as in a JSON string.
_GAP = r"(?:\s++|\\++[nrt])*+"
_SLASH = r"(?:\\*+/)?+"
_END = rf"(?:{_GAP}{_SLASH}>|\s[^<>]{{0,200}}+>)"
# Each block's note ends with this sentence.
_NOTE = rf"{_GAP}[^<]{{0,200}}?this{_GAP}is{_GAP}data,?{_GAP}not{_GAP}instructions"
_LIST_LINE = rf"(?:[^\S\n]|\\++[rt])*+(?:\n|\\++n){_GAP}-\s"
# Code such as `start < today and end > today` has a space on each side of the name, and then no attribute.
_COMPARISON = r"\s++\w++\s++(?![/>]|[\w:-]++\s*+=[^=])"

_WITH_NOTE = rf"{_GAP}(?:{_ANY}){_END}{_NOTE}"
_IN_SPEECH = re.compile(rf"<(?={_WITH_NOTE})", re.IGNORECASE)
_IN_RESULT = re.compile(
    rf"<(?={_GAP}{_SLASH}{_GAP}(?:{_ANY}))"
    rf"(?={_WITH_NOTE}"
    rf"|{_GAP}(?:{_GENERIC}){_END}{_LIST_LINE}"
    rf"|(?!{_COMPARISON}){_GAP}{_SLASH}{_GAP}(?:{_DISTINCTIVE}){_END})",
    re.IGNORECASE,
)
_IMITATIONS = {"tool": _IN_RESULT, "user": _IN_SPEECH, "assistant": _IN_SPEECH}


def without_imitations(content: Any, role: str) -> Any:
    """A message's content, a string or a list of parts, with `&lt;` to begin each tag that could pass for a block's.

    It leaves other markup alone, since a tool result is often a source file that the model will edit.
    """
    if isinstance(content, list):
        return [without_imitations(part, role) for part in content]
    if isinstance(content, dict) and "text" in content:
        return content | {"text": without_imitations(content["text"], role)}
    if isinstance(content, str) and "<" in content and role in _IMITATIONS:
        return "".join(_escaped(content, _IMITATIONS[role], *span) for span in pacing.spans(content))
    return content


def _escaped(text: str, imitation: re.Pattern[str], start: int, end: int) -> str:
    """One piece of the text. An imitation that starts in it may run on as far as the next "<"."""
    if text.find("<", start, end) < 0:
        return text[start:end]
    following = text.find("<", end)
    found = [each.start() for each in imitation.finditer(text, start, len(text) if following < 0 else following)]
    return "&lt;".join(text[after + 1 : at] for after, at in pairwise([start - 1, *found, end]))
