"""A server on a thread, a model that a test can hold, and the inspector's parts by name."""

import socket
import threading
from contextlib import contextmanager
from urllib.parse import quote

import uvicorn
from playwright.sync_api import expect

from tests.support.basics import wait_until
from tests.support.serving import KEY
from turnkeeper.providers.reading import read_completion
from turnkeeper.server import create_app
from turnkeeper.testing import ScriptedModel

PAUSE = "<pause>"
SCRIPT = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


class PausingModel(ScriptedModel):
    """At each PAUSE in a reply, it is silent until `go_on` is set."""

    def reset(self):
        self.replies, self.prompts, self.go_on = [], [], threading.Event()

    def generate(self, messages, tools, options, listener):
        go_on, reply = self.go_on, self(messages)
        if not isinstance(reply, str):
            return read_completion(reply)
        for at, stretch in enumerate(reply.split(PAUSE)):
            assert at == 0 or go_on.wait(60)
            if listener and stretch:
                listener.emit(stretch)
        return read_completion(reply.replace(PAUSE, ""))


@contextmanager
def serving(keeper, port=0):
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(create_app(keeper, api_key=KEY), log_config=None, access_log=False))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield keeper, f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


class Inspector:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.messages = page.locator(".log .body")
        self.live = page.locator(".live")
        self.outcome = page.locator(".tail .note")
        self.composer = page.get_by_label("Message", exact=True)
        self.conversations = page.get_by_role("list", name="Conversations").locator("strong")
        self.prompt = page.get_by_label("Prompt", exact=True)
        self.sent = page.get_by_label("Sent", exact=True)
        self.left_out = page.get_by_label("Left out")
        self.memories = page.get_by_label("Memories", exact=True).locator(".content")
        self.memory = page.get_by_label("Memory", exact=True)
        self.dialog = page.get_by_role("dialog")

    def open(self, *path, key=KEY, tenant=None):
        """Follows an address as from a ticket: with no key yet, so by way of the sign-in page."""
        self.page.goto(self.address(*path, tenant=tenant))
        self.page.get_by_label("Key", exact=True).fill(key)
        self.page.keyboard.press("Enter")

    def address(self, *path, tenant=None):
        query = "" if tenant is None else f"?tenant={quote(tenant, safe='')}"
        return f"{self.url}/#/{'/'.join(quote(each, safe='') for each in path)}{query}"

    def open_chat(self, user, chat, *rest, **options):
        self.open("users", user.id, "conversations", chat.id, *rest, **options)
        expect(self.page.locator(".thread .title")).to_contain_text(chat.id)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def row(self, text):
        return self.page.locator(".log > li", has_text=text)

    def send(self, text):
        self.composer.fill(text)
        expect(self.button("Send")).to_be_enabled()
        self.composer.press("Enter")

    def agree(self, action):
        self.button(action, self.dialog).click()
        expect(self.dialog).to_have_count(0)

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
