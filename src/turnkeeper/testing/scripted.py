"""A model that says what it is told to, and remembers what it was asked."""

import json
import re
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from turnkeeper.domain.messages import Json, text_of
from turnkeeper.providers.model import Completion, Listener, Model
from turnkeeper.providers.reading import read_completion


class ScriptedModel(Model):
    """Gives each of `replies` in turn, and after them `otherwise`, or "Reply N".

    A reply is a string, a message, an exception to raise, or a function of the prompt that returns one of
    those. It takes `delay` seconds to start, and when streaming `pace` seconds for each word.
    """

    name = "scripted"

    def __init__(self, *replies: Any, otherwise: Any = None, delay: float = 0, pace: float = 0) -> None:
        self.replies = list(replies)
        self.prompts: list[list[Json]] = []
        """The messages of every call so far."""
        self._otherwise = otherwise
        self._delay = delay
        self._pace = pace
        self._lock = threading.Lock()

    def __call__(self, messages: list[Json]) -> Any:
        """The next reply, for use inside `chat.turn`."""
        with self._lock:
            self.prompts.append(messages)
            reply = self.replies.pop(0) if self.replies else self._otherwise or f"Reply {len(self.prompts)}"
        time.sleep(self._delay)
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        return reply

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        completion = read_completion(self(messages))
        if listener:
            for word in in_words(text_of(completion.message)):
                listener.emit(word)
                time.sleep(self._pace)
        return completion


def tool_call(name: str, arguments: Json | None = None, *, id: str = "call_1") -> Json:
    """An assistant message that calls one tool."""
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments or {})}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def in_words(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)
