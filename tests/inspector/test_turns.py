"""Sending, stopping, editing and retrying in a browser, on a bad network and with a bad model."""

import re

from playwright.sync_api import expect

from tests.inspector.support import PAUSE
from tests.support.basics import assistant, count_of, texts
from turnkeeper import ModelError


def test_a_name_typed_in_the_search_never_changes_whom_a_message_is_stored_for(ui, page, keeper, ada, chat):
    other = keeper.user(f"{ada.id}/é ?")
    chat.append("Hello")
    other.conversation(chat.id).append("Hi")
    ui.open_chat(ada, chat)
    ui.composer.fill("Meant for the first")
    page.get_by_label("Pages").get_by_text("Users").click()
    page.get_by_label("Search users").fill(other.id)
    expect(page.locator("tbody a")).to_have_text([other.id])
    expect(ui.composer).to_have_count(0)
    ui.link(other.id).click()
    ui.conversations.click()
    expect(page.locator(".composer")).to_contain_text(f"Sends as {other.id}")
    expect(ui.composer).to_have_value("")
    ui.send("For the second")
    expect(ui.messages).to_have_text(["Hi", "For the second", "Reply 1"])
    assert (texts(chat), texts(other.conversation(chat.id))) == (["Hello"], ["Hi", "For the second", "Reply 1"])


def test_a_double_click_on_send_makes_one_whole_turn_whose_end_closes_no_dialog(ui, page, model, ada, chat):
    model.replies = [f"One {PAUSE}two."]
    ui.open_chat(ada, chat)
    ui.composer.fill("Count")
    ui.button("Send").dblclick(delay=30)
    expect(ui.live).to_contain_text("One")
    ui.messages.first.click()
    expect(page).to_have_url(re.compile("/messages/"))
    ui.button("Rename conversation").click()
    model.go_on.set()
    expect(ui.messages).to_have_text(["Count", "One two."])
    expect(ui.live).to_have_count(0)
    assert "/messages/" in page.url
    ui.agree("Cancel")
    expect(ui.conversations).to_have_text(["Count"])
    assert [(each.text, each.cancelled) for each in chat.messages()] == [("Count", False), ("One two.", False)]
    assert [prompt[-1] for prompt in model.prompts] == [{"role": "user", "content": "Count"}]


def test_resending_or_discarding_after_a_lost_response_makes_no_second_turn(ui, page, model, ada, chat):
    def lose(route):
        if route.request.url.endswith("/turns"):
            route.fetch()
        route.abort()

    ui.open_chat(ada, chat)
    page.route("**/v1/**", lose)
    ui.send("Pay the bill")
    expect(ui.outcome).to_contain_text("The connection was lost")
    assert texts(chat) == ["Pay the bill", "Reply 1"]
    ui.button("Retry").click()
    expect(ui.outcome).to_contain_text("The connection was lost")
    page.unroute("**/v1/**")
    ui.send("Pay the bill")
    expect(ui.messages).to_have_text(["Pay the bill", "Reply 1"])
    expect(page.locator(".tail > *")).to_have_count(0)
    assert (texts(chat), len(model.prompts), count_of(chat, "usage")) == (["Pay the bill", "Reply 1"], 1, 1)

    page.route("**/v1/**", lose)
    ui.send("And the rent")
    expect(ui.outcome).to_contain_text("The connection was lost")
    with page.expect_event("requestfailed"):
        ui.button("Discard").click()
    expect(page.locator(".tail [aria-busy]")).to_have_count(0)
    expect(page.locator(".pending")).to_contain_text("And the rent")
    page.unroute("**/v1/**")
    ui.button("Discard").click()
    expect(ui.messages).to_have_text(["Pay the bill", "Reply 1", "And the rent", "Reply 2"])
    expect(page.locator(".tail > *")).to_have_count(0)
    expect(ui.composer).to_have_value("")


def test_a_message_that_never_arrived_survives_a_reload(ui, page, ada, chat):
    ui.open_chat(ada, chat)
    page.route("**/turns", lambda route: route.abort(), times=1)
    ui.send("Are you there?")
    expect(ui.outcome).to_contain_text("This message was not sent")
    page.reload()
    expect(page.locator(".pending")).to_contain_text("Are you there?")
    assert texts(chat) == []
    ui.button("Retry").click()
    expect(ui.messages).to_have_text(["Are you there?", "Reply 1"])
    assert texts(chat) == ["Are you there?", "Reply 1"]
    page.route("**/turns", lambda route: route.abort(), times=1)
    ui.send("Never mind")
    ui.button("Discard").click()
    expect(ui.composer).to_have_value("Never mind")


def test_a_reply_and_a_draft_survive_a_change_of_page_and_a_reload(ui, page, model, ada, chat):
    model.replies = [f"Ferns like {PAUSE}shade."]
    ui.open_chat(ada, chat)
    ui.send("Tell me about ferns")
    expect(ui.live).to_contain_text("Ferns like")
    ui.composer.fill("And moss?")
    ui.link("Usage").click()
    expect(ui.composer).to_have_count(0)
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(ui.live).to_contain_text("Ferns like")
        expect(ui.composer).to_have_value("And moss?")
    model.go_on.set()
    expect(ui.messages).to_have_text(["Tell me about ferns", "Ferns like shade."])
    assert (texts(chat), len(model.prompts)) == (["Tell me about ferns", "Ferns like shade."], 1)


def test_a_silent_model_is_called_out_and_can_be_stopped_and_retried(ui, page, model, ada, chat):
    model.replies = [f"{PAUSE}Too late.", "Here now."]
    ui.open_chat(ada, chat)
    ui.send("Hello?")
    expect(ui.live).to_contain_text("Waiting for the model")
    now = page.evaluate_handle("() => { const now = Date.now; Date.now = () => now() + 20_000; return now }")
    expect(ui.live).to_contain_text("The model has gone quiet")
    now.evaluate("now => { Date.now = now }")
    ui.button("Stop").click()
    expect(ui.outcome).to_contain_text("stopped before its first word")
    ui.button("Retry").click()
    expect(ui.messages).to_have_text(["Hello?", "Here now."])
    assert texts(chat) == ["Hello?", "Here now."]


def test_a_stopped_reply_is_marked_even_after_a_reload(ui, page, model, ada, chat):
    model.replies = [f"Step one. {PAUSE}Step two."]
    ui.open_chat(ada, chat)
    ui.send("How?")
    expect(ui.live).to_contain_text("Step one.")
    ui.button("Stop").click()
    expect(ui.row("Step one.")).to_contain_text("stopped before it was finished")
    page.reload()
    expect(ui.row("Step one.")).to_contain_text("stopped before it was finished")
    assert [(each.text, each.cancelled) for each in chat.messages()] == [("How?", False), ("Step one. ", True)]


def test_a_failed_turn_keeps_its_message_on_screen_and_a_retry_answers_it(ui, page, model, ada, chat):
    model.replies = [ModelError("The model refused."), "Better."]
    ui.open_chat(ada, chat)
    ui.send("Try this")
    expect(ui.outcome).to_contain_text("The model refused.")
    page.reload()
    expect(ui.outcome).to_contain_text("The reply failed")
    expect(ui.messages).to_have_text(texts(chat))
    expect(page.get_by_role("list", name="Conversations")).to_contain_text("Failed")
    expect(ui.sent).to_contain_text("Try this")
    ui.button("Retry").dblclick()
    expect(ui.messages).to_have_text(["Try this", "Better."])
    assert (texts(chat), model.prompts[0]) == (["Try this", "Better."], model.prompts[1])


def test_a_stream_follows_the_reader_only_at_its_end(ui, page, model, ada, chat):
    model.replies = ["line\n" * 80 + f"middle{PAUSE}" + "\nline" * 80 + "\nend"]
    ui.open_chat(ada, chat)
    ui.send("Go on at length")
    expect(ui.button("Stop")).to_be_in_viewport()
    expect(ui.live).to_contain_text("middle")
    scroller = page.locator(".messages")
    assert scroller.evaluate("it => it.scrollTop") > 500
    scroller.evaluate("it => it.scrollTop = 100")
    model.go_on.set()
    expect(ui.messages.last).to_contain_text("end")
    assert scroller.evaluate("it => it.scrollTop") == 100


def test_an_edit_and_a_regeneration_replace_what_followed_and_a_failed_edit_nothing(ui, page, model, ada, chat):
    chat.send("Name a tree")
    old = chat.send("Another")
    model.replies = [ModelError("The model refused."), "Moss.", "Ivy."]
    ui.open_chat(ada, chat)
    ui.button("Edit message", ui.row("Name a tree")).click()
    page.get_by_label("Text of the message").fill("Name a plant")
    ui.agree("Save and send")
    expect(ui.outcome).to_contain_text("The edit failed")
    expect(ui.messages).to_have_text(["Name a tree", "Reply 1", "Another", "Reply 2"])
    ui.button("Retry").click()
    expect(ui.messages).to_have_text(["Name a plant", "Moss."])
    ui.button("Regenerate").click()
    expect(ui.messages).to_have_text(["Name a plant", "Ivy."])
    assert texts(chat) == ["Name a plant", "Ivy."]
    assert [message["content"] for message in model.prompts[-1]] == ["Be brief.", "Name a plant"]

    page.goto(ui.address("users", ada.id, "messages", old.id))
    expect(page.locator(".notice")).to_contain_text("not in this conversation's live branch")
    expect(ui.sent).to_contain_text("Name a tree")


def test_no_action_replaces_or_answers_what_is_not_on_screen(ui, page, model, ada, chat):
    def is_refused(place):
        expect(ui.messages).to_have_text(texts(chat))
        expect(place).to_contain_text("has moved on")
        page.evaluate("document.getElementById('toasts').replaceChildren()")

    toast = page.locator(".toast")
    chat.append("First")
    ui.open_chat(ada, chat)
    expect(ui.messages).to_have_count(1)
    chat.append(assistant("Answered elsewhere"))
    ui.send("First")
    is_refused(toast)
    expect(ui.composer).to_have_value("First")

    chat.send("Before the regeneration")
    ui.button("Regenerate").click()
    is_refused(toast)

    ui.button("Edit message", ui.row("First")).click()
    chat.send("Before the edit")
    ui.button("Save and send").click()
    is_refused(ui.dialog)

    page.route("**/turns", lambda route: route.abort(), times=1)
    ui.agree("Save and send")
    expect(ui.outcome).to_contain_text("The edit failed")
    chat.send("Before the retry")
    ui.button("Retry").click()
    is_refused(toast)
    assert (len(texts(chat)), len(model.prompts)) == (8, 3)
