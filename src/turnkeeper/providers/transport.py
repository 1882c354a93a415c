"""The settings of the SDK clients that Turnkeeper makes for itself. Both SDKs take the same."""

import threading
import time
from types import ModuleType
from typing import Any


class Silent(BaseException):
    """The model timed out. It is a BaseException, since the SDKs would answer any other error with a retry."""


def settings(sdk: ModuleType, timeout: float | None) -> dict[str, Any]:
    """No cap on connections, since the keeper caps its turns. A refusal is tried again, but a timeout is not.

    A model that timed out may still be writing, and charging for, its reply.
    """
    attempt = threading.local()

    def refuse_a_retry_after_silence(request: Any) -> None:
        retrying = request.headers.get("x-stainless-retry-count", "0") != "0"
        if retrying and timeout and time.monotonic() - attempt.began >= timeout:
            raise Silent
        attempt.began = time.monotonic()

    limits = type(sdk.DEFAULT_CONNECTION_LIMITS)(max_connections=None, max_keepalive_connections=100)
    return {
        "http_client": sdk.DefaultHttpxClient(limits=limits, event_hooks={"request": [refuse_a_retry_after_silence]}),
        "timeout": sdk.Timeout(timeout, connect=5.0) if timeout else sdk.DEFAULT_TIMEOUT,
    }
