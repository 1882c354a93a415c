"""Records a model's answers, replays them with no network, and collects the requests that have none."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.providers.model import Completion, Listener, Model
from turnkeeper.testing.evaluation import lives


class Unanswered(BaseException):
    """Stops whatever needed the answer. It is no Exception, so that a job does not take it for a failure to retry."""


class _Recorded(msgspec.Struct):
    id: str
    answer: str | dict[str, Any]


class Recording:
    """Answers by a hash of their request. Of several with one id, the last counts."""

    def __init__(self, path: lives.Path | None = None) -> None:
        self._path = Path(path).expanduser() if path else None
        recorded = lives.read(self._path, _Recorded) if self._path and self._path.exists() else []
        self.answers = {
            each.id: each.answer if isinstance(each.answer, str) else msgspec.json.encode(each.answer).decode()
            for each in recorded
        }
        self.unanswered: dict[str, Json] = {}
        self.used: set[str] = set()

    def add(self, identity: str, answer: str) -> None:
        self.answers[identity] = answer
        if self._path:
            # The line break comes first, since a file that was edited by hand may not end with one.
            _write(self._path, b"\n" * self._path.exists() + msgspec.json.encode(_Recorded(identity, answer)), "ab")

    def write_unanswered(self, path: lives.Path) -> None:
        _write(
            Path(path).expanduser(),
            b"".join(msgspec.json.encode(each) + b"\n" for each in self.unanswered.values()),
            "wb",
        )


class RecordedModel(Model):
    """Answers from a recording or, failing that, from a `live` model. It counts what it is sent."""

    def __init__(self, recording: Recording, live: Model | None, **labels: str) -> None:
        self.name = live.name if live else "recorded"
        self.calls = self.characters = 0
        self._recording, self._live, self._labels = recording, live, labels
        self._last: list[str] = []

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        recording, identity = self._recording, sha256(msgspec.json.encode(messages, order="sorted")).hexdigest()[:16]
        self.calls, self.characters = self.calls + 1, self.characters + sum(len(text_of(each)) for each in messages)
        # A request that comes straight back is a retry, so its answer was of no use.
        if self._live and (identity not in recording.answers or identity in self._last):
            completion = self._live.generate(messages, tools, options, listener)
            if completion.usage and completion.usage.cut_off:
                return completion
            recording.add(identity, text_of(completion.message))
        elif identity not in recording.answers:
            recording.unanswered[identity] = {"id": identity, **self._labels, "messages": messages}
            raise Unanswered
        self._last = [*self._last[-1:], identity]
        recording.used.add(identity)
        return Completion({"role": "assistant", "content": recording.answers[identity]})

    def structured(self, schema: Json) -> Json:
        return self._live.structured(schema) if self._live else {}

    @property
    def last_request(self) -> str:
        return self._last[-1] if self._last else ""


def _write(path: Path, content: bytes, mode: str) -> None:
    try:
        with path.open(mode) as file:
            file.write(content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
