"""Writes a file whole or not at all, and reads JSON values from one without holding all of it."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from turnkeeper.domain.errors import DatabaseError, InvalidInput, LimitExceeded

MAX_EXPANDED_BYTES = 4 * 2**30
MAX_RATIO = 200
MAX_VALUE_CHARACTERS = 128 * 2**20
END = object()
_CHUNK = 2**18
_CHATS = re.compile(r"conversations(?:-\d+)?\.json|.*\.jsonl")
_BETWEEN = re.compile(r"[\s,]*")


class Value(NamedTuple):
    where: str
    """Such as "line 3", for a message about it."""
    data: Any
    problem: str | None = None


@contextmanager
def new_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` once it is synced, so that `path` is never half written."""
    target = Path(path).expanduser()
    if target.exists():
        raise InvalidInput(f"{target} already exists, and Turnkeeper never overwrites. Give a new file's name.")
    partial = target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")
    try:
        partial.touch(0o600, exist_ok=False)
        try:
            yield partial
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise DatabaseError(f"Cannot write {target}: {error.strerror}.") from error


def values(path: str | os.PathLike[str], progress: Callable[[float], object] | None = None) -> Iterator[Value]:
    """The items of a JSON array, or the lines of JSON Lines. In a ZIP archive, it reads each file that holds chats."""
    path = Path(path).expanduser()
    try:
        for name, stream, done, total in _streams(path):
            for value in _values(io.TextIOWrapper(stream, "utf-8-sig")):
                yield value._replace(where=f"{name}{value.where}")
                if progress and total:
                    progress((done + stream.tell()) / total)
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError:
        raise InvalidInput(f"The archive {path} is damaged, or was not downloaded whole.") from None
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None


def _streams(path: Path) -> Iterator[tuple[str, IO[bytes], int, int]]:
    """(name, stream, bytes in the streams before it, bytes in all streams) for the file, or each member of a ZIP."""
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"PK"):
            yield "", file, 0, path.stat().st_size
            return
        archive = zipfile.ZipFile(file)
        members = [
            each
            for each in archive.infolist()
            if _CHATS.fullmatch(name := PurePosixPath(each.filename).name) and not name.startswith(".")
        ]
        # zipfile never reads more than a member's declared size, so checking the declared sizes stops a ZIP bomb.
        done, total = 0, sum(each.file_size for each in members)
        if total > min(MAX_EXPANDED_BYTES, max(MAX_RATIO * sum(each.compress_size for each in members), 2**25)):
            raise LimitExceeded(
                f"The archive expands to {total:,} bytes. The limit is 4 GB, and {MAX_RATIO} times its size."
            )
        if not members or any(each.flag_bits & 1 for each in members):
            raise InvalidInput(f"The archive {path} holds no conversations.json, or needs a password.")
        for member in sorted(members, key=lambda each: each.filename):
            with archive.open(member) as stream:
                yield f"{member.filename}, ", stream, done, total
            done += member.file_size


def _values(text: IO[str]) -> Iterator[Value]:
    number, start = 1, ""
    while not start.strip():
        number += start.count("\n")
        if not (start := text.readline(_CHUNK)):
            return
    # Tell one JSON document from JSON Lines: it starts with "[", or its first line ends in the middle of a value.
    if start.lstrip().startswith("[") or (start.strip().endswith(("{", "[", ",")) and start.endswith("\n")):
        yield from _items(text, start)
        return
    line = start if start.endswith("\n") else start + text.readline(MAX_VALUE_CHARACTERS)
    while line:
        _check_length(line)
        if line.strip():
            try:
                yield Value(f"line {number}", json.loads(line.lstrip("\ufeff"), strict=False))
            except (ValueError, RecursionError) as error:
                yield Value(f"line {number}", None, f"It is not valid JSON: {str(error).replace('line 1 ', '')}.")
        number, line = number + 1, text.readline(MAX_VALUE_CHARACTERS + 1)


def _items(text: IO[str], buffer: str) -> Iterator[Value]:
    """Feeds the standard decoder one item at a time. The end of each array is marked by a value that is `END`.

    Streaming parsers such as ijson and json-stream stop at, or garble, the lone surrogates that real exports hold.
    """
    decoder, at, number, inside = json.JSONDecoder(strict=False), 0, 1, False
    while True:
        at = _BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer[at : at + 1] == ("]" if inside else "["):
            at, inside = at + 1, not inside
            yield from () if inside else [Value("", END)]
            continue
        try:
            data, at = decoder.raw_decode(buffer, at)
        except ValueError, RecursionError:
            buffer, at = buffer[at:], 0
            _check_length(buffer)
            if more := text.read(max(_CHUNK, len(buffer))):
                buffer += more
                continue
            if buffer or inside:
                yield Value(f"item {number}", None, "The JSON is broken or cut off here, so nothing after it was read.")
            return
        yield Value(f"item {number}", data)
        number += 1


def _check_length(text: str) -> None:
    if len(text) > MAX_VALUE_CHARACTERS:
        raise LimitExceeded("One chat or line of the file is over the limit of 128 MB, or its JSON is broken.")
