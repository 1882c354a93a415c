"""A support engineer's jobs in a browser: find the user and the turn, see why, fix the memory, and erase."""

import json
import os
import re
import subprocess

from playwright.sync_api import expect

from tests.inspector.support import SCRIPT, Inspector, serving
from tests.support.basics import assistant, facts, flat, require, texts, traces, user
from tests.support.serving import KEY, Served
from turnkeeper import Keeper
from turnkeeper.testing import MockOpenAIServer, ScriptedModel

DEMO = "turnkeeper-demo"


def test_the_keyboard_alone_finds_a_user_a_conversation_and_a_turn(ui, page, ada, chat):
    first = chat.send("My fern is drooping")
    chat.send("It is by the radiator")
    ada.conversation("other").send("Book a table")
    ui.open("users")
    expect(page.get_by_label("Search users")).to_be_focused()
    page.keyboard.type(ada.id[2:])
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"{ada.id}2just now")])
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(ui.conversations).to_have_text(["Book a table", "My fern is drooping"])
    page.keyboard.type("/radiator")
    expect(ui.conversations).to_have_text(["My fern is drooping"])
    expect(page.get_by_label("Matching messages")).to_contain_text("It is by the radiator")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".log > [aria-current] .body")).to_have_text("It is by the radiator")
    expect(page.get_by_label("Search conversations")).to_have_value("radiator")
    expect(ui.messages).to_have_text(texts(chat))
    page.locator(".log [data-item]").first.focus()
    for key in ("j", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(
        ui.address("users", ada.id, "conversations", chat.id, "messages", first.id, tenant="default")
    )
    expect(ui.sent.locator(".verbatim")).to_have_text(["Be brief.", "My fern is drooping"])


def test_conversations_are_paged_renamed_and_archived(ui, page, ada, chat):
    for number in range(51):
        ada.conversation(f"c{number}").append(f"Topic {number}")
    chat.append("Hello")
    ui.open_chat(ada, chat)
    ui.button("Show more").click()
    expect(ui.conversations).to_have_text(["Hello", *(f"Topic {number}" for number in reversed(range(51)))])
    ui.button("Rename conversation").click()
    page.get_by_label("Title").fill("Ticket 41")
    ui.agree("Rename")
    expect(ui.conversations.first).to_have_text("Ticket 41")
    ui.button("Archive").click()
    expect(ui.conversations.first).to_have_text("Topic 50")
    page.get_by_label("Which conversations").select_option("Archived")
    expect(ui.conversations).to_have_text(["Ticket 41"])
    assert (chat.info().title, chat.info().archived) == ("Ticket 41", True)


def test_any_message_of_a_long_chat_is_reached_by_its_address_or_by_paging(ui, page, ada, chat):
    stored = chat.append([(assistant if number % 2 else user)(f"Line {number}.") for number in range(300)])
    ui.open_chat(ada, chat, "messages", stored[50].id)
    expect(page.locator(".log > [aria-current]")).to_contain_text("Line 50.")
    expect(ui.row("Line 50.")).to_be_in_viewport()
    ui.button("Earlier messages").click()
    expect(ui.messages.first).to_have_text("Line 0.")
    expect(ui.row("Line 30.")).to_be_in_viewport()
    ui.button("Later messages").click()
    expect(ui.messages).to_have_text(texts(chat)[:130])
    ui.button("Latest message").click()
    expect(ui.row("Line 299.")).to_be_in_viewport()
    expect(page.locator(".notice")).to_be_empty()
    ui.button("First message").click()
    expect(ui.messages).to_have_text(texts(chat)[:40])


def test_a_reply_is_rendered_as_markdown_and_all_markup_stays_text(ui, page, model, ada, chat):
    table = "| a | b |\n|--:|:-:|\n| 1 | 2 |"
    model.replies = [f"**Bold** {SCRIPT} ![x](http://127.0.0.1:9/x)\n\n```python\nimport os\n```\n\n{table}"]
    ada.remember(SCRIPT)
    chat.send(f"**Mine** {SCRIPT}")
    ui.open_chat(ada, chat)
    expect(ui.messages.first).to_have_text(f"**Mine** {SCRIPT}")
    expect(ui.messages.locator("strong, pre .kn, td")).to_have_text(["Bold", "import", "1", "2"])
    for place in (ui.messages.last, ui.sent):
        expect(place).to_contain_text(SCRIPT)
    assert page.locator("main img, main script").count() == 0
    ui.link("Memories").click()
    expect(ui.memories).to_have_text([SCRIPT])
    assert page.evaluate("window.ran") is None


def shown_as_sent(ui):
    """One text for each message, in order."""
    return ui.sent.locator(".block > .verbatim, .whole > .verbatim").all_text_contents()


def test_the_prompt_is_what_the_model_received_and_not_what_is_stored(ui, model, ada, chat):
    filler = "The weather was mild that week. " * 30
    ada.conversation("old").send("I live in Seoul.")
    ada.conversation("old").send("Actually, I moved to Busan.")
    ada.conversation("notes").send(f"{filler}The boiler code is TEAPOT. {filler}")
    chat.send("Where do I live, and what is the boiler code?")
    received = [message["content"] for message in model.prompts[-1]]
    ui.open_chat(ada, chat)
    expect(ui.prompt).to_contain_text("Exactly as sent")
    assert shown_as_sent(ui) == received
    expect(ui.sent.locator(".part", has_text="TEAPOT")).to_be_visible()
    expect(ui.sent).not_to_contain_text("Seoul")
    expect(ui.left_out.locator("[data-reason=superseded]").first).to_contain_text("Seoul")
    ui.sent.get_by_role("link", name="Open memory").click()
    expect(ui.memory.locator(".statement")).to_have_text(facts(ada))


def test_the_prompt_shows_shortening_and_summaries_and_marks_what_was_never_stored(ui, model, ada, chat):
    chat.append([user("We decided to use cedar for the fence."), assistant("Noted.")])
    chat.append([(assistant if number % 2 else user)(f"Small talk {number}. " * 12) for number in range(30)])
    chat.append([user("Show the list"), assistant("plank " * 3000)])
    reply = chat.send("Go on", budget=1500, system="Only this turn.", context=["Cedar weathers to grey."])
    assert reply.plan.shortened_ids and reply.plan.summary_ids
    ui.open_chat(ada, chat)
    expect(ui.prompt).to_contain_text("Partly rebuilt")
    shortened = ui.sent.locator(".block", has_text="Shortened").locator(".verbatim").text_content()
    assert shortened in [message["content"] for message in model.prompts[-1]]
    assert ui.sent.locator("[data-section=summary] .verbatim").first.text_content() in flat(model.prompts[-1])
    for section in ("system", "context"):
        expect(ui.sent.locator(f"[data-section={section}]")).to_contain_text("never stored")


def test_memories_are_counted_filtered_searched_and_traced_to_their_source(ui, page, ada, chat):
    for text in ("I live in Seoul.", "Actually, I moved to Busan."):
        chat.send(text)
    ada.remember("Keeps bees", category="interests")
    ada.remember("Plays the oboe", category="interests")
    ui.open("users", ada.id, "memories")
    expect(ui.memories).to_have_text(facts(ada)[::-1])
    expect(ui.link("Active 3")).to_be_visible()
    ui.link("Interests 2").click()
    expect(ui.memories).to_have_text(["Plays the oboe", "Keeps bees"])
    page.get_by_label("Search memories").fill("bee")
    expect(ui.memories).to_have_text(["Keeps bees"])
    page.get_by_label("Search memories").fill("")
    expect(ui.memories).to_have_count(2)
    ui.link("Any category").click()
    expect(ui.memories).to_have_count(3)
    ui.link("Superseded 1").click()
    ui.memories.filter(has_text="Seoul").click()
    ui.memory.get_by_label("Sources").get_by_role("link").click()
    expect(page.locator(".log > [aria-current] .body")).to_have_text("I live in Seoul.")


def test_a_corrected_memory_reaches_the_next_prompt(ui, page, model, ada, chat):
    chat.send("I am allergic to kiwi.")
    ui.open("users", ada.id, "memories", ada.memories()[0].id)
    ui.button("Confirm").click()
    expect(ui.memory).to_contain_text("User confirmed")
    ui.button("Edit").click()
    page.get_by_label("Text of the memory").fill("I am allergic to mango.")
    ui.agree("Save")
    ui.button("Add").click()
    page.get_by_label("Text of the memory").fill("Keeps bees")
    ui.agree("Remember")
    expect(ui.memories).to_have_text(["Keeps bees", "I am allergic to mango."])
    ada.conversation("dinner").send("What can I eat?")
    assert [word in flat(model.prompts[-1]) for word in ("mango", "bees", "kiwi")] == [True, True, False]


def test_a_conflict_shows_both_sides_and_either_can_win(ui, ada, chat):
    fact = ada.remember("The user's locker is 12", key="locker", method="application")
    (said,) = chat.append("They gave me locker 40 today.")
    claim = ada.propose("They gave the user locker 40", key="locker", source_ids=[said.id], confidence=0.95)
    ui.open("users", ada.id, "memories", fact.id)
    expect(ui.memory.get_by_label("Conflict").get_by_role("link")).to_have_text([fact.content, claim.content])
    ui.button("This is wrong").first.click()
    expect(ui.dialog).to_contain_text(fact.content)
    ui.agree("Cancel")
    ui.button("Use this").click()
    expect(ui.dialog.get_by_role("listitem")).to_contain_text([fact.content, claim.content])
    ui.agree("Replace")
    expect(ui.memories).to_have_text([claim.content])
    assert facts(ada) == [claim.content]


def test_forget_lists_just_what_it_deletes(ui, page, ada, chat):
    fact = ada.remember("The user's locker is 12", key="locker", method="application")
    (said,) = chat.append("They gave me locker 40 today.")
    claim = ada.propose("They gave the user locker 40", key="locker", source_ids=[said.id], confidence=0.95)
    ada.reject(claim.id)
    ui.open("users", ada.id, "memories", claim.id)
    ui.button("Forget").click()
    expect(ui.dialog.locator("li .text")).to_have_text([claim.content])
    expect(ui.dialog).to_contain_text("Forget this memory?")
    ui.agree("Forget for good")
    assert [each.id for each in ada.memories(None)] == [fact.id]

    ada.import_memories([{"memory": "Their locker is 12, by the door"}])
    stored = ada.memories(None)
    assert (len(stored), [each.id for each in ada.would_forget(fact.id)]) == (2, [each.id for each in stored])
    ada.forget(fact.id)
    assert ada.memories(None) == []


def test_a_double_click_on_forget_only_asks(ui, page, ada):
    fact = ada.remember("Keeps bees")
    ui.open("users", ada.id, "memories", fact.id)
    ui.button("Forget").dblclick()
    expect(ui.button("Cancel")).to_be_focused()
    # The second click, had the dialog opened under the pointer.
    ui.button("Forget for good").dispatch_event("click", {"detail": 2})
    assert (page.locator("form[aria-busy]").count(), facts(ada)) == (0, ["Keeps bees"])
    ui.agree("Forget for good")
    expect(ui.memories).to_have_count(0)
    assert ada.memories(None) == []


def test_no_action_on_an_old_version_changes_the_current_fact_unseen(ui, ada):
    old = ada.remember("I live in Seoul.", key="home")
    ui.open("users", ada.id, "memories", old.id)
    ui.button("Forget").wait_for()
    ada.remember("I live in Busan.", key="home")
    ui.button("Forget").click()
    expect(ui.dialog).to_contain_text(re.compile("Forget the current fact too.*Busan.*Seoul"))
    ada.remember("I live in Daegu.", key="home")
    ui.button("Forget for good").click()
    expect(ui.dialog.get_by_role("alert")).to_contain_text("changed in the meantime")
    ui.agree("Cancel")
    expect(ui.memory).to_contain_text("The current version is I live in Daegu.")
    ui.button("Restore").click()
    expect(ui.dialog).to_contain_text(re.compile("replaces the current version.*Daegu.*Seoul"))
    assert facts(ada) == ["I live in Daegu."]
    ui.agree("Replace")
    assert facts(ada) == ["I live in Seoul."]


def test_a_privacy_request_is_answered_from_one_message_to_the_whole_user(ui, page, site, ada, chat):
    for text in ("A word about quokkas", "A word about narwhals"):
        chat.send(text)
    for text in ("My address is 9 Elm Street.", "Please forget my address.", "A word about axolotls"):
        ada.conversation("other").send(text)
    words = "quokkas", "narwhals", "Elm Street", "axolotls"
    ui.open_chat(ada, chat)
    expect(ui.sent).to_contain_text("quokkas")
    page.get_by_label("Search conversations").fill("word")
    expect(page.get_by_label("Matching messages")).to_contain_text("quokkas")
    ui.button("Erase message", ui.row("quokkas")).click()
    ui.agree("Erase message")
    expect(ui.sent).to_contain_text("since erased")
    expect(page.locator("main")).not_to_contain_text("quokkas")
    assert traces(site[3], *words) == list(words[1:])
    ui.button("Erase conversation").click()
    ui.agree("Erase conversation")
    expect(ui.conversations).to_have_count(1)
    assert traces(site[3], *words) == list(words[2:])

    ui.link("Privacy").click()
    ui.button("Erase for good").click()
    ui.agree("Erase")
    with page.expect_download() as download:
        ui.button("Download data").click()
    exported = download.value.path().read_text()
    assert [word for word in words if word in exported] == ["axolotls"]
    assert all(map(json.loads, exported.splitlines()))
    ui.button("Erase user").click()
    expect(ui.button("Erase user", ui.dialog)).to_be_disabled()
    page.get_by_label("Type the user's id").fill(ada.id)
    ui.agree("Erase user")
    expect(page.get_by_label("Search users")).to_be_visible()
    assert (traces(site[3], *words), ada.info()) == ([], None)


def test_a_users_key_gets_no_tour_and_no_other_user_and_sees_its_usage(ui, page, keeper, ada, chat):
    usage = chat.send("Hello").usage
    ui.open(key=keeper.keys.issue(user=ada.id)[0])
    ui.conversations.click()
    expect(ui.sent).to_contain_text("only a tenant's key")
    page.goto(ui.address("users"))
    expect(page).to_have_url(ui.address("users", ada.id, tenant="default"))
    ui.link("Usage").click()
    expect(page.locator("td.number")).to_have_text(["1", str(usage.input_tokens), "0", str(usage.output_tokens), "0"])
    page.goto(ui.address("users", DEMO))
    expect(page.get_by_role("alert")).to_contain_text("This key cannot open that")


def test_the_tour_ends_when_the_user_changes_and_writes_only_to_the_demo_user(ui, page, keeper, ada):
    ada.remember("I live in Lisbon.")
    ui.open("users")
    ui.button("Show me").click()
    expect(ui.messages.first).to_have_text("I live in Seoul.")
    page.route("**/turns", lambda _: None)
    with page.expect_request("**/turns"):
        ui.button("Correct it").click()
    # Were the held step not called off, its answer would lead back to the demo user.
    with page.expect_event("requestfailed", lambda sent: sent.url.endswith(f"/{DEMO}/conversations/tour/turns")):
        page.goto(ui.address("users", ada.id, "memories"))
    expect(page.get_by_label("Tour", exact=True)).to_be_hidden()
    expect(ui.memories).to_have_text(["I live in Lisbon."])
    page.unroute_all(behavior="ignoreErrors")
    assert (facts(ada), ada.conversations()) == (["I live in Lisbon."], [])
    keeper.user(DEMO).erase()


def test_a_visitor_with_no_model_follows_the_printed_link_and_watches_a_correction(page, tmp_path):
    with Served(str(tmp_path / "chat.db"), None, "--sign-in") as served:
        ui = Inspector(page, served.url)
        page.goto(re.search(r"http\S+#key=\S+", served.output)[0])
        for start, old, new in (("Show me", "Seoul", "Busan"), ("한국어로 보기", "12번", "40번")):
            ui.button(start).click()
            if start != "Show me":
                page.set_viewport_size({"width": 380, "height": 800})
                ui.agree("Erase and start")
            for label in ("Correct it", "Ask in a new chat"):
                ui.button(label).click()
            expect(ui.outcome).to_contain_text("No model is set")
            expect(ui.left_out.locator("[data-reason=superseded]").first).to_contain_text(old)
            expect(ui.sent.locator("[data-section=profile]")).to_contain_text(new)
            assert ("key=" in page.url, ui.fits()) == (False, True)
            ui.button("Finish").click()
            page.get_by_label("Pages").get_by_text("Users").click()
            expect(page.locator("tbody tr")).to_contain_text([f"{DEMO}Demo user2"])
        assert [each["id"] for each in served.http.get("/v1/users").json()["data"]] == [DEMO]


def test_a_narrow_window_shows_one_pane_at_a_time_in_either_theme(ui, page, ada, chat):
    chat.send("w" * 300)
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    ui.open("users", ada.id)
    ui.conversations.click()
    expect(ui.conversations).to_be_hidden()
    ui.messages.last.click()
    expect(ui.sent).to_be_in_viewport()
    expect(ui.composer).to_be_hidden()
    ui.link("Back to the conversation").click()
    expect(ui.composer).to_be_in_viewport(ratio=1)
    assert ui.fits()
    for colour in ("rgb(14, 16, 19)", "rgb(248, 249, 250)"):
        expect(page.locator("body")).to_have_css("background-color", colour)
        ui.button("Switch between light and dark").click()
    page.evaluate("localStorage.clear(); delete document.documentElement.dataset.theme")
    page.emulate_media(color_scheme="light")


def test_the_api_page_has_types_and_a_request_that_runs_as_pasted(ui, page, keeper):
    require("curl")
    demo = keeper.user(DEMO, tenant="o'brien $HOME")
    ui.open("api", tenant="o'brien $HOME")
    page.get_by_label("Search routes").fill("post /turns")
    expect(page.locator(".operation")).to_have_count(1)
    page.locator(".operation > summary").click()
    expect(page.locator(".field", has_text="replaces")).to_contain_text("string | null")
    expect(page.locator(".field", has_text="usage")).to_contain_text("Usage")
    command, variables = page.get_by_label("Request", exact=True).inner_text(), {"KEY": KEY, "PATH": os.environ["PATH"]}
    answer = subprocess.run(["sh", "-c", command], env=variables, capture_output=True, check=True).stdout
    assert texts(demo.conversation("tour")) == ["Hello", json.loads(answer)["text"]]
    demo.erase()


def test_an_address_and_a_draft_belong_to_the_tenant_of_the_key(ui, page, keeper, ada, chat):
    chat.append("At home")
    keeper.user(ada.id, tenant="acme").conversation(chat.id).append("At Acme")
    ui.open_chat(ada, chat, key=keeper.keys.issue(tenant="acme")[0])
    ui.composer.fill("Meant for Acme")
    copied = page.url
    page.goto(f"{ui.url}/#key={KEY}")
    expect(page.get_by_label("Search users")).to_be_visible()
    for address, message, draft in ((copied.partition("?")[0], "At home", ""), (copied, "At Acme", "Meant for Acme")):
        page.goto(address)
        expect(ui.messages).to_have_text([message])
        expect(ui.composer).to_have_value(draft)


def test_a_parked_job_of_another_tenant_is_found_and_retried(page, tmp_path):
    mind = ScriptedModel(RuntimeError(), otherwise='{"operations": []}')
    with serving(Keeper(tmp_path / "chat.db", model=ScriptedModel(), memory_model=mind, backoff=())) as (keeper, url):
        keeper.user("ada", tenant="acme").conversation("c").send("Hello there")
        keeper.settle()
        ui = Inspector(page, url)
        ui.open("jobs", tenant="")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        page.get_by_role("button", name="Tenant").click()
        ui.dialog.get_by_label("Tenant").fill("acme")
        ui.agree("Switch")
        expect(ui.link("ada")).to_be_visible()
        ui.link("Jobs").click()
        expect(page.locator("tbody tr")).to_contain_text(["Parked"])
        ui.button("Retry parked jobs").click()
        expect(ui.button("Retry parked jobs")).to_be_hidden()
        keeper.settle()
        assert (keeper.jobs(), len(mind.prompts)) == ([], 2)


def test_a_wrong_key_a_revoked_key_and_a_stopped_server_are_explained_and_lose_no_draft(page, tmp_path):
    with serving(Keeper(tmp_path / "chat.db")) as (keeper, url):
        ui, (secret, issued) = Inspector(page, url), keeper.keys.issue()
        ui.open("users", "ada", "conversations", "c", key="틀린 key")
        expect(page.get_by_role("alert")).to_contain_text("did not accept that key")
        ui.open("users", "ada", "conversations", "c", key=secret)
        ui.composer.fill("Half a thought")
        keeper.keys.revoke(issued.id)
        ui.link("Memories").click()
        expect(page.get_by_role("alert")).to_contain_text("expired or revoked")
        ui.open("users", "ada", "conversations", "c")
        expect(ui.composer).to_have_value("Half a thought")
    ui.link("Usage").click()
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering")
    with serving(Keeper(tmp_path / "chat.db"), int(url.rpartition(":")[2])):
        ui.button("Try again").click()
        expect(page.get_by_text("No model calls")).to_be_visible()


def test_another_sites_page_is_refused(ui, page):
    with MockOpenAIServer() as other:
        page.goto(other.url)
        with page.expect_navigation(url=re.compile("memories")) as sent:
            page.evaluate(
                "url => { document.body.innerHTML = `<form method=post action=${url}>`; document.forms[0].submit() }",
                f"{ui.url}/v1/users/dee/memories",
            )
        assert sent.value.status == 403
