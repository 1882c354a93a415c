"""The route that renders replies' Markdown for the inspector.

A reply is untrusted, so its HTML is escaped, its images become links that load nothing, and a link must be absolute.
"""

import re
from collections.abc import Sequence
from functools import cache
from html import escape

from fastapi import APIRouter, Response
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import BaseModel, Field
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from turnkeeper.domain.errors import LimitExceeded
from turnkeeper.domain.inputs import well_formed
from turnkeeper.server.callers import Calling
from turnkeeper.server.encoding import as_json
from turnkeeper.server.schemas import Body, Items

router = APIRouter(prefix="/v1", tags=["Server"])

MOST_CHARACTERS = 100_000
# Lexers are regular expressions, which hold the GIL. So only the common ones run, and only on code of an ordinary size.
_LANGUAGES = frozenset(
    "bash c cpp css diff go html java javascript js json kotlin py python ruby rust sh shell sql swift toml ts "
    "typescript xml yaml".split()
)
_LONGEST_CODE, _LONGEST_LINE = 6_000, 300
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class Texts(Body):
    texts: Items[str] = Field(max_length=100, examples=[["**Bold**, and `code`."]])


class Rendered(BaseModel):
    html: list[str | None] = Field(description="In the same order. Null for a text that is best shown as it is.")


@router.post("/markdown", response_model=Rendered)
def render_markdown(caller: Calling, body: Texts) -> Response:
    """Markdown as HTML that is safe to show, with no raw HTML and no images. Nothing is stored."""
    if sum(map(len, body.texts)) > MOST_CHARACTERS:
        raise LimitExceeded(f"A request may render {MOST_CHARACTERS:,} characters. Send fewer texts at a time.")
    return as_json({"html": [render(well_formed(text)) for text in body.texts]})


def render(text: str) -> str | None:
    lines = re.split(r"[\r\n]", text)
    # A table's short rows are padded to its header's width, so a small text could ask for millions of cells.
    if max(line.count("|") for line in lines) * len(lines) > 2 * len(text):
        return None
    parser = _parser()
    tokens = parser.parse(text)
    _make_safe(tokens)
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


@cache
def _parser() -> MarkdownIt:
    # A link's definition would be text that the reader never sees, and each use of it would repeat its address.
    return _Parser("js-default", {"html": False, "breaks": True, "highlight": _highlighted}).disable("reference")


def _make_safe(tokens: Sequence[Token]) -> None:
    for token in tokens:
        if token.type == "image":
            token.content = _link_to_image(str(token.attrs["src"]), token.content)
            token.type, token.children = "html_inline", None
        elif token.type == "link_open":
            token.attrs |= {"target": "_blank", "rel": "noopener noreferrer", "title": token.attrs["href"]}
        elif style := token.attrs.pop("style", None):
            # A column's alignment. The inspector's content security policy allows no inline style.
            token.attrs["data-align"] = str(style).removeprefix("text-align:")
        _make_safe(token.children or ())


def _link_to_image(address: str, description: str) -> str:
    address, label = escape(address), escape(description or address)
    return f'<a href="{address}" target="_blank" rel="noopener noreferrer" title="{address}">Image: {label}</a>'


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """The code as spans with classes, or "" to have it escaped as it is."""
    language = language.lower()
    if language not in _LANGUAGES or len(code) > _LONGEST_CODE or max(map(len, code.split("\n"))) > _LONGEST_LINE:
        return ""
    html: str = highlight(code, get_lexer_by_name(language, stripnl=False), HtmlFormatter(nowrap=True))
    return html
