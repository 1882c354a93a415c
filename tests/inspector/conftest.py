"""One browser and one server for all of the inspector's tests, which keep apart by their users' ids.

The server runs in this process, so that a test can read its database and hold its model in mid-sentence. With
TURNKEEPER_TEST_SCREENSHOTS set to a folder, each test saves its last screen there.
"""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.inspector.support import Inspector, PausingModel, serving
from tests.support.basics import require
from tests.support.postgres import find_program
from turnkeeper import Keeper

WIDE = {"width": 1280, "height": 720}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the whole run: while Playwright is open, no other test could start an event loop on this thread."""
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=["--disable-gpu"])


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    database, model = str(tmp_path_factory.mktemp("inspected") / "chat.db"), PausingModel()
    with serving(Keeper(database, model=model, system="Be brief.")) as (keeper, url):
        yield keeper, model, url, database
        assert keeper.verify() == []


@pytest.fixture
def keeper(site):
    return site[0]


@pytest.fixture
def model(site):
    model = site[1]
    model.reset()
    yield model
    model.go_on.set()


@pytest.fixture
def ada(keeper, name):
    return keeper.user(name)


@pytest.fixture(scope="package")
def tab(browser):
    """Opening a tab and loading the modules takes longer than most tests, so they share one."""
    page, faults = browser.new_page(viewport=WIDE, locale="en-US", timezone_id="UTC"), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: "127.0.0.1:" in sent.url or faults.append(sent.url))
    return page, faults


@pytest.fixture
def page(tab, request):
    page, faults = tab
    faults.clear()
    yield page
    if folder := os.environ.get("TURNKEEPER_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    page.unroute_all(behavior="ignoreErrors")
    if page.viewport_size != WIDE:
        page.set_viewport_size(WIDE)
    # Signing out closes the open page, and drops the key and every draft.
    page.evaluate("document.querySelector('[aria-label=\"Sign out\"]')?.click()")
    assert faults == []


@pytest.fixture
def ui(page, site, model):
    return Inspector(page, site[2])
