"""Redacts a reply as it streams. A sensitive value may be split between chunks, so it passes whole sentences."""

import re

from turnkeeper.privacy.screens import Screen

_MARKS = re.compile(r"(?P<begin>-----BEGIN)|(?P<end>-----END)|[.!?؟।\n]\s+(?=\S)|[。！？]\s*(?=\S)")
# A mark may have started this far back in the text that was already searched.
_OVERLAP = 16


class StreamScreen:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._held: list[str] = []
        self._tail = ""
        self._in_a_key = False

    def feed(self, chunk: str) -> str:
        """The text that is now safe to send. Each character is searched about once, however long its sentence."""
        text, cut = self._tail + chunk, 0
        for mark in _MARKS.finditer(text):
            if mark.lastgroup:
                self._in_a_key = mark.lastgroup == "begin"
            elif not self._in_a_key:
                cut = mark.end()
        ready = "".join([*self._held, text[:cut]]) if cut else ""
        if cut:
            self._held.clear()
        tail = max(cut, len(text) - _OVERLAP)
        self._held.append(text[cut:tail])
        self._tail = text[tail:]
        return self._screen.text(ready)
