"""One new backend between two recording mock models, and a transcript of what passed."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.testing.conformance.backend import Backend, Claim, Setup
from turnkeeper.testing.server import MockOpenAIServer, Response

Adapter = Callable[[Setup], Backend]


class Broken(Exception):
    """An invariant did not hold."""


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)


def whole(prompt: list[Json]) -> str:
    return "\n".join(map(text_of, prompt))


class Trial:
    backend: Backend

    def __init__(self, transcript: list[str]) -> None:
        self.prompts: list[list[Json]] = []
        self.outage = False
        self.before_reply: Callable[[], object] = lambda: None
        self._transcript, self._turns = transcript, 0
        self._claim: Claim | None = None
        self._fault: Exception | None = None

    def send(self, conversation: str, text: str, key: str) -> str:
        self._transcript.append(f"[{conversation}, key {key}] user: {text}")
        try:
            reply = self.backend.send("ada", conversation, text, key)
            self.backend.settle()
        finally:
            if self._fault:
                raise self._fault from None
        return _text(reply, "send")

    def say(self, conversation: str, text: str, *, key: str | None = None, claim: Claim | None = None) -> list[Json]:
        """One whole turn, with its background work. Gives its prompt."""
        self._turns, self._claim, before = self._turns + 1, claim, len(self.prompts)
        self.send(conversation, text, key or f"turn-{self._turns}")
        expect(len(self.prompts) > before, "A new message never reached the model at model_url.")
        return self.prompts[-1]

    def reply(self, prompt: list[Json]) -> Response:
        self.prompts.append(prompt)
        if self.outage:
            self._transcript.append("The model fails.")
            # SDKs retry other statuses by themselves.
            return Response("The model is down.", status=400)
        text = f"Reply {len(self.prompts):03}."
        self.before_reply()
        self._transcript.append(f"assistant: {text}")
        return Response(text)

    def extract(self, prompt: list[Json]) -> str:
        claim, self._claim = self._claim, None
        if claim:
            self._transcript.append(f"The memory model reports: {claim.content}")
        try:
            return _text(self.backend.extraction(claim, prompt), "extraction")
        except Exception as error:
            # A backend may swallow its memory model's errors, and would then pass by remembering nothing.
            self._fault = error
            raise


def _text(given: object, method: str) -> str:
    if not isinstance(given, str):
        raise InvalidInput(f"The adapter's {method} must return a string, not {type(given).__name__}.")
    return given


def _embed(texts: list[str]) -> list[list[float]]:
    """All texts are alike, so that no backend fails for want of a good search."""
    return [[1 + (zlib.crc32(text.encode()) >> at % 32 & 1) / 10 for at in range(Setup.dimensions)] for text in texts]


@contextmanager
def trial(adapter: Adapter, transcript: list[str]) -> Iterator[Trial]:
    made = Trial(transcript)
    with ExitStack() as stack:
        model = stack.enter_context(MockOpenAIServer(otherwise=made.reply))
        memory = stack.enter_context(MockOpenAIServer(otherwise=made.extract, embedder=_embed))
        folder = Path(stack.enter_context(TemporaryDirectory()))
        made.backend = stack.enter_context(closing(adapter(Setup(model.url, memory.url, folder))))
        yield made
