"""Short digests of tool calls that have left the window, and the tool with which a model fetches a full result."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from turnkeeper.context.digests import Outline, digest, identifiers, outline
from turnkeeper.domain.cache import once_for_long_texts
from turnkeeper.domain.messages import Json
from turnkeeper.domain.schemas import function_tool

FETCH = "fetch_result"
_PAGE = 3000
_ARGUMENTS, _FULL, _BRIEF = 120, 420, 150


class Fetch(msgspec.Struct):
    result: Annotated[int, Meta(ge=0, le=2**62, description="The result's number.")]
    find: Annotated[str, Meta(description="Start near the first place where this text occurs.")] | None = None
    offset: Annotated[int, Meta(ge=0, description="Start after this many characters.")] | None = None


class _Screened(NamedTuple):
    outline: Outline
    length: int
    start: str
    end: str


FETCH_RESULT_TOOL = function_tool(
    FETCH, "Read the full text of an earlier tool result that is shown shortened or as a digest.", Fetch
)


def name_of(call: Json) -> str:
    return str((call.get("function") or call["custom"])["name"])


def digests(call: Json, text: str, screen: Callable[[str], str]) -> tuple[str, str]:
    """A longer and a shorter digest of a call and its result, each as `name(arguments) → result`."""
    given = call["function"]["arguments"] if "function" in call else call["custom"]["input"]
    result = outline_of(text, screen)
    name, arguments = name_of(call)[:64], _reduced(outline_of(given, screen), _ARGUMENTS)
    full, brief = (
        f"{name}({arguments}) → {_reduced(result, size, arguments) or 'nothing'}" for size in (_FULL, _BRIEF)
    )
    return full, brief


def page(text: str, wanted: Fetch) -> str:
    start = wanted.offset or 0
    if wanted.find:
        if (found := text.find(wanted.find, start)) < 0:
            return f"That text does not occur in result {wanted.result}."
        start = max(found - _PAGE // 10, start)
    end = start + _PAGE
    return text[start:end] + (f"\n[{len(text) - end} characters follow from offset {end}]" if end < len(text) else "")


@once_for_long_texts
def outline_of(text: str, screen: Callable[[str], str]) -> _Screened:
    text = screen(text)
    return _Screened(outline(text), len(text), text[:_FULL], text[-_FULL:])


def _reduced(text: _Screened, keep: int, known: str = "") -> str:
    if (values := digest(text.outline, keep, known)) is not None:
        return values
    if text.length <= keep:
        return " ".join(text.start.split())
    start, end = text.start[: keep // 2], text.end[-keep // 6 :]
    named = identifiers(text.outline, len(start), text.length - len(end), keep // 3)
    return " ".join(f"{start} … {named} … {end}".split())
