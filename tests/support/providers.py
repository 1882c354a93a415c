"""Requests that are sent to every provider."""

import pytest

TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
BOTH_WAYS = pytest.mark.parametrize(
    "send",
    [lambda chat, *a, **k: chat.send(*a, **k), lambda chat, *a, **k: chat.stream(*a, **k).reply],
    ids=["send", "stream"],
)


def garden(keeper):
    return keeper.user("ada").conversation("garden")
