"""Prints. Stored and generated text stays text: it is never markup, and never a terminal command."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import msgspec

from turnkeeper.domain.errors import TurnkeeperError

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", *, end: str = "\n", file: TextIO | None = None) -> None:
    print(_CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")), end=end, file=file, flush=True)


def complain(error: TurnkeeperError) -> None:
    say(f"error: {error} [{error.code}]", file=sys.stderr)


def say_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Ids stay whole, so that they can be copied. Only the last column may be long."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
