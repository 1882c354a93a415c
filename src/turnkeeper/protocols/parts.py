"""Content parts. A message keeps them in the form that they came in, and each protocol converts them on the way out."""

import re
from base64 import b64decode
from contextlib import suppress

from turnkeeper.domain.fields import only
from turnkeeper.domain.messages import Json

_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")
_TEXT_FILE = re.compile(r"text/|application/(?:json|xml|x-yaml)")


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def placeholder(part: Json) -> Json:
    return text_part(f"[An attachment of type {part['type']} that this model cannot read]")


def portable(part: Json) -> Json | None:
    """The part as text, an `image_url` or a `file` that holds its data or address, or None if it has no such form.

    A text file becomes text, since providers take only PDFs as files.
    """
    match part:
        case {"type": "text" | "image_url"}:
            return part
        case {"type": "file", "file": dict(file)}:
            return _file(file)
        case {"type": "input_file"}:
            return _file(part)
        case {"type": "document", "source": {"type": "base64" | "url"} as source}:
            field = "file_url" if source["type"] == "url" else "file_data"
            return _file({field: url_of(source), "filename": part.get("title")})
        case {"type": "document", "source": {"data": str(text)} | {"content": str(text)}}:
            return _document(part.get("title"), text)
        case {"type": "document", "source": {"content": list(blocks)}} | {
            "type": "search_result",
            "content": list(blocks),
        }:
            texts = [block.get("text") if isinstance(block, dict) else None for block in blocks]
            whole = all(isinstance(text, str) for text in texts)
            return _document(part.get("title"), "\n".join(map(str, texts))) if whole else None
    return None


def is_remote(part: Json) -> bool:
    """Whether the provider must fetch it, by an address or a file id that may have expired."""
    match portable(part) or part:
        case {"image_url": {"url": str(url)}}:
            return not url.startswith("data:")
        case {"type": "text" | "input_audio"} | {"file": {"file_data": _}}:
            return False
    return True


def url_of(source: Json) -> str:
    """Anthropic's `source` as a URL."""
    if source["type"] == "url":
        return str(source.get("url"))
    return f"data:{source.get('media_type')};base64,{source.get('data')}"


def source_of(url: str) -> Json:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url}


def _file(file: Json) -> Json | None:
    match file:
        case {"file_data": str(data)}:
            if (inline := _DATA_URL.match(data)) and _TEXT_FILE.match(inline[1]):
                with suppress(ValueError):
                    return _document(file.get("filename"), b64decode(data[inline.end() :]).decode("utf-8-sig"))
            # OpenAI refuses a file that has no name.
            return {"type": "file", "file": {"filename": file.get("filename") or "document.pdf", "file_data": data}}
        case {"file_url": str()}:
            return {"type": "file", "file": only(file, "file_url")}
    return None


def _document(title: object, text: str) -> Json:
    return text_part(f"[Attached: {title or 'a document'}]\n{text}")
