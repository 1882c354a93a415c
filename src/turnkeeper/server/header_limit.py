"""Limits a request's line and headers, which uvicorn's httptools protocol would collect without end."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from turnkeeper.domain.errors import LimitExceeded
from turnkeeper.server import problems

MAX_HEADER_BYTES = 64 * 2**10


class HeaderLimitProtocol(HttpToolsProtocol):
    """Counts the bytes since the parser last finished a head, a piece of body or a request, so trailers count too.

    The parser does not say where in a piece it finished. Trailers and pipelined requests, which can start in the middle
    of one, may therefore reach twice the limit.
    """

    _unfinished = 0
    _in_body = False

    def data_received(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest and self._is_parsing():
            room = MAX_HEADER_BYTES - self._unfinished
            piece, rest = rest[:room], rest[room:]
            self._unfinished += len(piece)
            super().data_received(piece)
            if self._unfinished >= MAX_HEADER_BYTES and self._is_parsing():
                self._refuse()

    def on_headers_complete(self) -> None:
        self._unfinished, self._in_body = 0, True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._unfinished, self._in_body = 0, False
        super().on_message_complete()

    def _is_parsing(self) -> bool:
        """False once the connection is closing, or has been handed to a WebSocket."""
        return self.parser is not None and not self.transport.is_closing() and self in self.connections

    def _refuse(self) -> None:
        # Only close if the client would take the answer for part of another response, or for another request's.
        if self._in_body:
            may_answer = not (self.cycle.response_started or self.pipeline)
        else:
            may_answer = self.cycle is None or self.cycle.response_complete
        if may_answer:
            error = LimitExceeded("The request's line and headers are over the limit of 64 KB. Send less in them.")
            response = problems.respond(problems.problem(error, 431), {"connection": "close"})
            headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
            self.transport.write(STATUS_LINE[431] + headers + b"\r\n" + response.body)
        self.transport.close()
