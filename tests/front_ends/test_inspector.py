"""The inspector, in headless Chromium. With TURNKEEPER_TEST_SCREENSHOTS set to a folder, it saves what it sees."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.basics import require
from tests.support.postgres import find_program
from tests.support.serving import KEY, Served
from turnkeeper.testing import MockOpenAIServer

SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def inspected(tmp_path_factory):
    with Served(str(tmp_path_factory.mktemp("inspected") / "chat.db"), None, "--sign-in") as served:
        yield served


@pytest.fixture
def page():
    require("chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_program("chromium")).new_page(
            viewport={"width": 1180, "height": 700}
        )
        errors = []
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or errors.append(request.url))
        yield page
    assert errors == []


def shot(page, name):
    if folder := os.environ.get("TURNKEEPER_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def sign_in(page, served, user):
    page.goto(served.url)
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    page.get_by_label("User").fill(user)
    with page.expect_response(re.compile(f"users/{user}/.*messages")):
        page.keyboard.press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_be_focused()


@pytest.mark.parametrize(("button", "old", "new"), [("Show me", "Seoul", "Busan"), ("한국어로 보기", "12번", "40번")])
def test_a_visitor_with_no_model_watches_a_correction_replace_a_fact(inspected, page, button, old, new):
    if button != "Show me":
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 380, "height": 1300})
    page.goto(re.search(r"http\S+#key=\S+", inspected.output)[0])
    page.get_by_role("button", name=button).wait_for()
    shot(page, f"welcome-{new}")
    page.get_by_role("button", name=button).click()
    plan = page.get_by_label("Plan")
    expect(plan.locator("[data-reason=superseded]").first).to_contain_text(old)
    expect(page.locator(".log > li.notice")).to_have_count(3)
    expect(plan.locator("details", has_text="Memories").first).to_contain_text(new)
    expect(plan.locator("li:not([data-reason])", has_text=old)).to_have_count(0)
    shot(page, f"tour-{new}")
    assert ("key" in page.url, page.evaluate("document.documentElement.scrollWidth <= innerWidth")) == (False, True)

    page.get_by_role("link", name="Memories").click()
    page.get_by_text("Sources and versions").click()
    expect(page.locator(".memories [data-reason=superseded]")).to_contain_text(old)
    shot(page, f"memories-{new}")


def test_a_memory_is_confirmed_edited_and_forgotten(inspected, page):
    inspected.http.post("/v1/users/bo/conversations/c/turns", json={"content": "I am allergic to kiwi."})
    sign_in(page, inspected, "bo")
    page.get_by_role("link", name="Memories").click()
    expect(page.locator("blockquote")).to_have_text("I am allergic to kiwi.")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator(".memories")).to_contain_text("user-confirmed")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Text of the memory").fill(SCRIPT)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("blockquote")).to_have_count(0)
    expect(page.locator(".content")).to_have_text(SCRIPT)
    for label in ("Forget", "Forget every version"):
        page.get_by_role("button", name=label).click()
    expect(page.locator(".memories")).to_have_text("Nothing here yet.")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/chat/completions")).to_be_visible()
    shot(page, "api")


def test_markup_stays_text_and_the_keyboard_is_enough(page, tmp_path):
    with MockOpenAIServer(SCRIPT) as upstream, Served(str(tmp_path / "chat.db"), upstream) as served:
        sign_in(page, served, "cy")
        page.keyboard.type(SCRIPT)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Plan")).to_contain_text(SCRIPT)
        page.reload()
        expect(page.locator(".bubble")).to_have_text([SCRIPT] * 2)
        assert (page.evaluate("window.ran"), page.locator("main img, main script").count()) == (None, 0)


def test_a_wrong_key_is_refused_and_so_is_another_sites_page(inspected, page):
    page.goto(f"{inspected.url}/#key=wrong")
    expect(page.get_by_role("alert")).to_contain_text("valid key")
    with MockOpenAIServer() as other:
        page.goto(other.url)
        with page.expect_response(re.compile("memories")) as sent:
            page.evaluate(
                "url => { document.body.innerHTML = `<form method=post action=${url}>`; document.forms[0].submit() }",
                f"{inspected.url}/v1/users/dee/memories",
            )
        assert sent.value.status == 403
