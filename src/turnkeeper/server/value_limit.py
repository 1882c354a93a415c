"""Limits the JSON values in a request's body, before it is parsed.

Parsing runs on the event loop, and its time and memory follow the number of values, not of bytes: 32 MB of `{},` would
take seconds and gigabytes.
"""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_VALUES = 500_000


class ValueCounter:
    """Counts the values of a JSON text that arrives in chunks: the outermost, and each item of an array or object."""

    def __init__(self) -> None:
        self.values = 1
        self._in_string = False
        self._backslash = b""
        self._last = b""

    def feed(self, chunk: bytes) -> None:
        # Without its escaped backslashes and quotes, every quote in the text opens or closes a string.
        text = (self._backslash + chunk).replace(b"\\\\", b"")
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        parts = text.replace(b'\\"', b"").split(b'"')
        outside = b'"'.join(parts[self._in_string :: 2])
        self._in_string ^= len(parts) % 2 == 0
        marks = self._last + outside.translate(None, b" \t\r\n") + b'"' * self._in_string
        # An item follows each comma, and each opening bracket that is not closed at once. The last mark waits for the
        # next chunk, which shows what follows it.
        self._last = marks[-1:]
        self.values += sum(marks.count(mark, 0, -1) for mark in b",[{") - marks.count(b"[]") - marks.count(b"{}")


class ValueLimitMiddleware:
    """Raises `HTTPException`, since FastAPI turns any other error in reading a body into a plain 400."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        counter = ValueCounter()

        async def counted() -> Message:
            message = await receive()
            chunk = message.get("body", b"")
            # Python's parser also reads UTF-16 and UTF-32, which would be miscounted. Only in those has JSON a NUL.
            if b"\0" in chunk:
                raise HTTPException(400, "The body must be JSON in UTF-8.")
            counter.feed(chunk)
            if counter.values > MAX_VALUES:
                raise HTTPException(
                    413, f"The request is over the limit of {MAX_VALUES:,} JSON values. Send it in smaller parts."
                )
            return message

        await self._app(scope, counted, send)
