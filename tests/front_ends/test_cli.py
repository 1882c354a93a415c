"""The `turnkeeper` command, as a real process."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest

from tests.support.basics import flat, sql, texts, wait_until
from tests.support.commands import COMMAND
from tests.support.postgres import free_port
from tests.support.scenes import bulk_append, recalled
from turnkeeper import Keeper
from turnkeeper.cli.options import NO_MEMORY_MODEL
from turnkeeper.testing import MockOpenAIServer


def test_a_person_chats_quits_comes_back_and_is_remembered(run, database):
    with MockOpenAIServer("Nice [b]name[/b]\x1b[2J", "Juniper.") as server:
        settings = {"OPENAI_BASE_URL": server.url, "TURNKEEPER_DB": database, "TURNKEEPER_USER": "ada"}
        first = run("chat", "--model", "openai:m", lines="My fern is called Juniper.\n", **settings)
        later = "Hi again\n/new\nWhat is my fern called?\n/plan\n"
        second = run("chat", lines=later, TURNKEEPER_MODEL="openai:m", **settings)

    assert first == (0, "Nice [b]name[/b]\ufffd[2J\n", "")
    assert [(len(r["messages"]), "Juniper" in flat(r["messages"])) for r in server.requests[1:] if r.get("stream")] == [
        (3, True),
        (3, True),
    ]
    shown = run("plan", **settings)[1]
    assert (shown in second[1], "Recalled (" in shown, "user: My fern is called Juniper." in shown) == (True,) * 3
    assert len(json.loads(run("plan", "--json", **settings)[1])["recalled_ids"]) >= 1


def test_with_no_model_memory_commands_still_work(run):
    lines = "/remember city = Seoul\n/remember city = 부산\nWhere?\n/plan\n/forget city\n/memories all\n/quit\nUnread\n"
    status, output, error = run("chat", lines=lines)
    assert (status, output.count("No model is set"), "No memory model is set" in error) == (0, 1, True)
    assert all(
        part in output for part in ("reminded of:\n- city: 부산 (2", "superseded  city: Seoul", "Nothing is remembered")
    )


def test_summaries_are_made_afresh_only_at_a_cost_that_was_shown(run, tmp_path):
    run("chat", "--conversation", "trip", lines="The budget must stay under 900 euros.\n")
    sql(str(tmp_path / "turnkeeper.db"), "DELETE FROM tk_notes")
    with MockOpenAIServer() as server:
        asked = run("rebuild", "--summarise", "--model", "openai:m", OPENAI_BASE_URL=server.url)
    assert ("Add --yes" in asked[1], server.requests) == (True, [])
    assert "no such conversation" in run("rebuild", "--summarise", "--conversation", "other")[2]
    assert run("rebuild", "--summarise")[:2] == (0, "All jobs are done.\n")
    with Keeper(tmp_path / "turnkeeper.db") as keeper:
        assert "900 euros" in keeper.user("default").conversation("trip").summary().text


def test_piped_files_read_the_same_however_they_were_saved(run, tmp_path):
    saved = [
        "안녕\n//etc\n/usr/bin is full\n",
        "\ufeff안녕\r\n\r\n  //etc \r\n/usr/bin is full",
        "안녕\r//etc\r/usr/bin is full\r",
    ]
    for number, lines in enumerate(saved):
        assert run("chat", "--conversation", str(number), lines=lines)[0] == 0
    with Keeper(tmp_path / "turnkeeper.db") as keeper:
        read = [texts(chat) for chat in keeper.user("default").conversations()]
    assert read == [["안녕", "/etc", "/usr/bin is full"]] * 3


@pytest.mark.parametrize(
    ("arguments", "lines", "says"),
    [
        (["chat", "--user", ""], "Hi", "user id is empty"),
        (["chat", "--model", "gpt"], "Hi", "openai:NAME"),
        (["chat", "--db", "notes.txt"], "Hi", "not a Turnkeeper database"),
        (["chat", "--db", "newer.db"], "Hi", "Upgrade Turnkeeper"),
        (["chat", "--model", "openai:m"], "Hi", "could not be reached"),
        (["chat"], "\n" + "x" * 2_000_000, "Line 2 is over the limit"),
        (["chat"], "안녕".encode("cp949"), "Line 1 is not UTF-8"),
        (["chat"], "/forget nothing", "no memory"),
        (["chat"], "/nope", "no command /nope"),
        (["plan", "--db", "missing.db"], "", "no database"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_one_line_and_no_traceback(run, tmp_path, arguments, lines, says):
    (tmp_path / "notes.txt").write_text("Shopping list\n")
    Keeper(tmp_path / "newer.db").close()
    sql(str(tmp_path / "newer.db"), "INSERT INTO tk_schema VALUES (99)")
    status, _, error = run(*arguments, lines=lines, OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1")
    error = error.removeprefix(f"{NO_MEMORY_MODEL}\n")
    assert (status, error.count("\n"), error.startswith("error: "), says in error) == (1, 1, True, True)


def test_at_a_terminal_ctrl_c_stops_a_reply_and_errors_do_not_end_the_chat(tmp_path):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def expect(text):
        def shown():
            screen.extend(os.read(ours, 4096) if select.select([ours], [], [], 0)[0] else b"")
            return text.encode() in screen

        wait_until(shown)

    with MockOpenAIServer("Once upon a time", pace=60) as server:
        environment = os.environ | {"OPENAI_BASE_URL": server.url, "TURNKEEPER_MODEL": "openai:m"}
        terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        with subprocess.Popen([*COMMAND, "chat"], cwd=tmp_path, env=environment, **terminal) as process:
            try:
                expect("> ")
                os.write(ours, b"/nope\nTell a story\n")
                expect("Once ")
                process.send_signal(signal.SIGINT)
                expect("[stopped]")
                os.write(ours, b"/quit\n")
                assert process.wait(20) == 0
            finally:
                process.kill()
    with Keeper(tmp_path / "turnkeeper.db") as keeper:
        assert texts(keeper.user("default").conversations()[0]) == ["Tell a story", "Once "]


def test_a_separate_worker_does_the_jobs_and_stops_cleanly(run, database, open_keeper):
    keeper = open_keeper(background=False)
    wanted = bulk_append(keeper)
    sql(database, "UPDATE tk_jobs SET due = NULL, error = 'It broke.'")
    assert all(part in run("jobs", "--db", database)[1] for part in ("ada", "parked", "It broke."))
    assert run("worker", "--drain", "--db", database)[0] == 1
    assert "pending" in run("jobs", "--retry", "--db", database)[1]

    with subprocess.Popen([*COMMAND, "worker", "--db", database], stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout.readline() == "Running background jobs.\n"
            wait_until(lambda: not keeper.jobs())
        finally:
            worker.terminate()
        assert (worker.stdout.read(), worker.wait(20), recalled(keeper)) == ("Stopped.\n", 0, [wanted])


def test_verify_and_backup(run, tmp_path):
    run("chat", lines="Hello")
    assert run("backup", "copy.db")[0] == 0
    sql(str(tmp_path / "turnkeeper.db"), "DELETE FROM tk_events WHERE kind = 'usage'")
    status, output, _ = run("verify")
    assert (status, "exactly_once" in output) == (1, True)
    assert run("verify", "--db", "copy.db") == (0, "Every invariant holds.\n", "")


def test_memories_are_listed_edited_and_rebuilt(run):
    run("chat", lines="My locker is 12\nit is 40 now\n")
    (memory,) = json.loads(run("memories", "--json")[1])
    edited = run("memories", "edit", memory["id"], "My locker is 41")[1].split()[0]
    assert all(part in run("memories", "show", edited)[1] for part in ("is 12", "it is 40 now", "user-confirmed"))
    assert (run("rebuild")[:2], "is 41" in run("memories")[1]) == ((0, "Rebuilt.\n"), True)
    assert "2 messages: 1 calls" in run("rebuild", "--extract")[1]
    run("memories", "forget", edited)
    assert run("memories", "--status", "all")[1] == "Nothing is remembered.\n"


def test_requests_to_forget_are_listed_and_erased(run, tmp_path):
    run("chat", "--user", "ada", lines="My locker is 12\nForget my locker\nI live in Leeds\n")
    assert len(json.loads(run("memories", "requests", "--user", "ada", "--json")[1])) == 1
    assert run("erase", "--user", "ada", "--forgotten", "--yes")[0] == 0
    run("export", "ada.jsonl", "--user", "ada")
    exported = (tmp_path / "ada.jsonl").read_text()
    assert ("locker" in exported, "Leeds" in exported) == (False, True)


def test_data_is_imported_searched_explained_exported_encrypted_and_erased(run, tmp_path):
    (tmp_path / "chats.jsonl").write_text(
        '{"messages": [{"role": "user", "content": "My fern is called Juniper."}]}\nbroken\n'
    )
    code, said, _ = run("import", "chats.jsonl")
    assert (code, "Left out line 2" in said, "Added 1 messages" in said) == (1, True, True)
    assert "terms +" in run("search", "my", "fern", "--explain")[1]
    assert "Nothing was found" in run("search", "fern", "--until", "2001-01-01")[1]
    assert "Give words" in run("search")[2]
    run("chat", "--conversation", "new", lines="What is my fern called?\n")
    (memory,) = json.loads(run("memories", "--json")[1])
    (reply,) = json.loads(run("explain", memory["id"], "--json")[1])
    assert f"from {memory['source_ids'][0]}" in run("explain", reply["id"])[1]

    old, new = (
        {"TURNKEEPER_ENCRYPTION_KEY": "the first long secret"},
        {"TURNKEEPER_ENCRYPTION_KEY": "the second long secret"},
    )
    assert (
        run("encrypt", **old)[0],
        run("rotate-key", **old, TURNKEEPER_NEW_ENCRYPTION_KEY="the second long secret")[0],
    ) == (0, 0)
    assert ("wrong_key" in run("export", "out.jsonl", **old)[2], run("export", "out.jsonl", **new)[0]) == (True, 0)
    assert (
        run("import", "out.jsonl", "--db", "copy.db")[0]
        == run("grant", "reader", "--user", "ada", "--org", "o", **new)[0]
        == 0
    )

    refused = [
        ("--user", "", "--yes"),
        ("--yes",),
        ("--user", "default"),
        ("--user", "default", "--conversation", "", "--yes"),
    ]
    assert [run("erase", *arguments, **new)[0] for arguments in refused] == [1] * 4
    assert "Juniper" in run("search", "fern", **new)[1]
    assert run("erase", "--user", "default", "--yes", **new)[:2] == (0, "Erased.\n")
    assert ("Juniper" in run("search", "fern", **new)[1], "Juniper" in run("search", "fern", "--db", "copy.db")[1]) == (
        False,
        True,
    )


def test_check_gives_a_verdict_on_an_adapter_in_this_folder(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from turnkeeper.testing import BROKEN\nclass Mine(BROKEN['retries']):\n    remembers = trims = False\n"
    )
    code, shown, _ = run("check", "mine:Mine")
    assert code == 1 and "once: holds\ncorrections: not offered\n" in shown
    assert "retries: fails. A retry called the model again." in shown and "two ferns" in shown
    assert "Cannot load mine:Yours" in run("check", "mine:Yours")[2]


def test_check_reports_an_adapters_exception_as_a_verdict(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from turnkeeper.testing import Backend\nclass Mine(Backend):\n    remembers = trims = deduplicates = False\n"
        "    def send(self, *_): raise RuntimeError('boom')\n"
    )
    code, shown, errors = run("check", "mine:Mine", "--json")
    first, *rest = json.loads(shown)
    assert (code, first["outcome"], first["reason"], len(rest), errors) == (1, "error", "RuntimeError: boom", 4, "")
