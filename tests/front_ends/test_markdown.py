"""The route that renders replies for the inspector."""

import re

import pytest
from fastapi.testclient import TestClient

from turnkeeper import Keeper
from turnkeeper.server import create_app
from turnkeeper.server.markdown import MOST_CHARACTERS, render


@pytest.mark.parametrize(
    "text",
    [
        "<script>run()</script> <img src=x onerror=run()>",
        "[a](javascript:run()) [b](JAVA&#83;CRIPT:run()) <javascript:run()> [c](data:text/html,x)",
        "[a](#key=theirs) [b](/v1/key) [c](//example.org) ![d](data:image/png;base64,AA==)",
        '```"><img src=x>\n<b>\n```',
        "```html\n<img src=x>\n```",
        "[hidden]: https://example.org\n\n[hidden]",
    ],
)
def test_markup_and_links_that_are_not_to_the_web_stay_text(text):
    assert set(re.findall(r"<(\w+)", render(text))) <= {"p", "pre", "code", "span"}


def test_an_image_becomes_a_link_and_every_link_shows_where_it_leads():
    opening = '<a href="https://example.org/x" target="_blank" rel="noopener noreferrer" title="https://example.org/x">'
    assert render('![<b>"](https://example.org/x)') == f"<p>{opening}Image: &lt;b&gt;&quot;</a></p>\n"
    assert render("[bank](https://example.org/x)") == f"<p>{opening}bank</a></p>\n"


def test_only_code_of_an_ordinary_size_in_a_common_language_is_highlighted():
    blocks = ("python", "import os"), ("python", "x" * 400), ("python", "x = 1\n" * 2000), ("unknown", "import os")
    assert ["<span" in render(f"```{name}\n{code}\n```") for name, code in blocks] == [True, False, False, False]


def test_a_table_that_would_be_mostly_padding_is_left_as_text():
    assert render("|a" * 250 + "\n" + "|-" * 250 + "\n" + "x\n" * 250) is None


def test_the_route_renders_in_order_up_to_its_limit(tmp_path):
    with TestClient(create_app(Keeper(tmp_path / "a.db"), api_key="k"), headers={"X-Api-Key": "k"}) as client:
        rendered = client.post("/v1/markdown", json={"texts": ["*a*", ""]})
        refused = client.post("/v1/markdown", json={"texts": ["a" * MOST_CHARACTERS, "b"]})
    assert rendered.json() == {"html": ["<p><em>a</em></p>\n", ""]}
    assert (refused.status_code, refused.json()["code"]) == (413, "limit_exceeded")
