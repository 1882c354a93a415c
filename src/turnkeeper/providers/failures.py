"""Turns the SDKs' exceptions into ours."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from turnkeeper.domain.errors import InvalidInput, ModelError, ModelUnavailable, NotConfigured, PromptTooLong
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.providers.transport import Silent

# Only OpenAI gives this a code. The others, and most compatible servers, say it in words.
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window|limit)|(?:prompt|input) (?:is )?too long|maximum (?:prompt|model) length"
    r"|exceeds the maximum number of tokens|request_too_large|reduce the length",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content.{0,12}(?:filter|policy|management|risk)|flagged|moderation|data_inspection", re.I)
_SHORTEST_QUOTE = 16
_MOST_DETAIL = 300


@contextmanager
def translated(sdk: ModuleType, name: str, url: Any, messages: Sequence[Json]) -> Iterator[None]:
    """Turn an SDK's exceptions into ours. It serves both SDKs, since their exception classes have the same names."""
    where = f"The model {name} at {url.scheme}://{url.netloc.decode()}"
    if url.scheme not in ("http", "https"):
        raise NotConfigured(f"The base URL of the model {name} must start with http:// or https://.")
    try:
        yield
    except (sdk.APIConnectionError, Silent) as error:
        problem = "timed out" if isinstance(error, sdk.APITimeoutError | Silent) else "could not be reached"
        raise ModelUnavailable(f"{where} {problem}. Check that it is up, then retry.") from error
    except sdk.APIError as error:
        # An error inside a stream has no status, or the 200 that the stream began with.
        status = getattr(error, "status_code", 200)
        message = f"{where} answered {f'HTTP {status}' if status != 200 else 'with an error'}: "
        message += _detail(error, messages)
        if status == 413 or (status != 429 and _TOO_LONG.search(f"{error.message} {error.body}")):
            raise PromptTooLong(message) from error
        # An account that is out of credit gets 429 too, but waiting does not help it.
        passing = (status in (200, 408, 409, 429) or status >= 500) and getattr(
            error, "code", ""
        ) != "insufficient_quota"
        raise (ModelUnavailable if passing else ModelError)(message) from error
    except (InvalidInput, ValueError) as error:
        raise ModelError(f"{where} answered with something that is not a chat reply. Check the URL.") from error
    except Exception as error:
        # Anthropic's SDK lets its HTTP library's errors through when a stream breaks.
        if not type(error).__module__.startswith("httpx"):
            raise
        raise ModelUnavailable(f"{where} broke off its reply. Retry the turn.") from error


def may_be_about_the_history(error: ModelError, options: Collection[str]) -> bool:
    """Whether the provider refused the request as it stands, and blamed none of its parameters."""
    blamed = re.split(r"[.\[]", str(getattr(error.__cause__, "param", None)))[0]
    status = getattr(error.__cause__, "status_code", None)
    # The Responses API answers 404 for an item that it no longer holds.
    refused = status in (400, 415, 422) or (status == 404 and blamed == "input")
    return refused and not isinstance(error, PromptTooLong) and blamed not in (*options, "model", "tools")


def is_a_content_filter(error: ModelError) -> bool:
    return bool(_FILTERED.search(f"{error.__cause__} {getattr(error.__cause__, 'code', None)}"))


def _detail(error: Any, messages: Sequence[Json]) -> str:
    """The provider's own explanation, unless it quotes the conversation."""
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else None
    detail = " ".join(str(body.get("message", body) if isinstance(body, dict) else error.message).split())
    detail = detail[:_MOST_DETAIL]
    texts = [" ".join(text_of(message).split()) for message in messages]
    everything = "\n".join(texts)
    quoted = any(
        f"{quote}{text}{quote}" in detail for text in texts if 0 < len(text) < _SHORTEST_QUOTE for quote in "'\""
    )
    if quoted or any(
        detail[at : at + _SHORTEST_QUOTE] in everything for at in range(len(detail) - _SHORTEST_QUOTE + 1)
    ):
        return "its explanation quotes the prompt, so it is only in this error's __cause__."
    return detail
