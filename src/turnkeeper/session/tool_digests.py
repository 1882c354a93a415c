"""Short digests of tool calls that have left the window, and the tool with which a model fetches a full result."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from turnkeeper.context.digests import digest, identifiers
from turnkeeper.domain.messages import Json
from turnkeeper.domain.schemas import function_tool

FETCH = "fetch_result"
_PAGE = 3000
_ARGUMENTS, _FULL, _BRIEF = 120, 420, 150


class Fetch(msgspec.Struct):
    result: Annotated[int, Meta(ge=0, le=2**62, description="The result's number.")]
    find: Annotated[str, Meta(description="Start near the first place where this text occurs.")] | None = None
    offset: Annotated[int, Meta(ge=0, description="Start after this many characters.")] | None = None


FETCH_RESULT_TOOL = function_tool(
    FETCH, "Read the full text of an earlier tool result that is shown shortened or as a digest.", Fetch
)


def name_of(call: Json) -> str:
    return str((call.get("function") or call["custom"])["name"])


def digests(call: Json, result: str, screen: Callable[[str], str]) -> tuple[str, str]:
    """A longer and a shorter digest of a call and its result, each as `name(arguments) → result`."""
    given = call["function"]["arguments"] if "function" in call else call["custom"]["input"]
    result = screen(result)
    name, arguments = name_of(call)[:64], _reduced(screen(given), _ARGUMENTS)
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


def _reduced(text: str, keep: int, known: str = "") -> str:
    if (values := digest(text, keep, known)) is not None:
        return values
    if len(text) <= keep:
        return " ".join(text.split())
    start, end = text[: keep // 2], text[-keep // 6 :]
    return " ".join(f"{start} … {identifiers(text[len(start) : -len(end)], keep // 3)} … {end}".split())
