"""The files that an evaluation reads. docs/evaluation.md describes them."""

import os
import re
from datetime import datetime
from difflib import get_close_matches
from typing import Annotated, Any

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_moment
from turnkeeper.formats import files

Path = str | os.PathLike[str]
Text = Annotated[str, msgspec.Meta(min_length=1)]


class Chat(msgspec.Struct):
    id: Text
    at: str
    messages: list[dict[str, Any]]

    def __post_init__(self) -> None:
        check_moment(self.at, "'at' of a conversation")
        if not all(each.get("role") in ("user", "assistant") and each.get("content") for each in self.messages):
            raise InvalidInput("Each message needs content, and the role 'user' or 'assistant'")

    @property
    def moment(self) -> datetime:
        return check_moment(self.at, "'at' of a conversation")


class Question(msgspec.Struct):
    text: Text
    answer: str = ""
    kind: str = "other"
    needs: list[str] = []
    stale: list[str] = []
    never: list[str] = []

    def __post_init__(self) -> None:
        try:
            for expression in (*self.needs, *self.stale, *self.never):
                re.compile(expression)
        except re.error as error:
            raise InvalidInput(f"A regular expression is malformed ({error})") from None


class Life(msgspec.Struct):
    id: Text
    conversations: Annotated[list[Chat], msgspec.Meta(min_length=1)]
    questions: list[Question]
    language: str = "unknown"
    timezone: str = "UTC"


class Distractor(msgspec.Struct):
    messages: list[dict[str, Any]]


class StoredFact(msgspec.Struct):
    content: Text
    category: str | None = None
    language: str | None = None


def read[Shape](path: Path, shape: type[Shape]) -> list[Shape]:
    """Every record of a JSON Lines file or a JSON array. A malformed one stops the run, lest a score mislead."""
    found = []
    for value in files.values(path):
        try:
            if value.problem:
                raise InvalidInput(value.problem)
            if value.data is not files.END:
                found.append(msgspec.convert(value.data, shape, strict=False))
                for question in value.data["questions"] if shape is Life else ():
                    _check_spelling(question)
        except (msgspec.ValidationError, InvalidInput) as error:
            raise InvalidInput(f"{path}, {value.where}: {str(error).rstrip('.')}.") from None
    return found


def _check_spelling(question: dict[str, Any]) -> None:
    """A file may have fields of its own, but a misspelt one would hide a miss."""
    for name in question.keys() - set(Question.__struct_fields__):
        if (meant := get_close_matches(name.lower(), Question.__struct_fields__, 1, 0.8)) and meant[0] not in question:
            raise InvalidInput(f"A question has the field {name!r}, which should be {meant[0]!r}")


def read_lives(path: Path) -> list[Life]:
    lives = read(path, Life)
    if not any(life.questions for life in lives):
        raise InvalidInput(f"{path} holds no life with a question.")
    return lives


def read_distractors(path: Path, count: int) -> list[Distractor]:
    """The first chats that have no message marked as carrying a memory."""
    chats = [chat for chat in read(path, Distractor) if not any(each.get("carries_memory") for each in chat.messages)]
    return chats[:count]
