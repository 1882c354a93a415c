"""The native API, keys and limits, against real server processes."""

import json
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPResponse
from itertools import islice
from urllib.parse import quote

import httpx
import pytest
from fastapi.testclient import TestClient

from tests.support.basics import assistant, user, wait_until
from tests.support.serving import KEY, Served, events
from turnkeeper import Keeper
from turnkeeper.server import create_app
from turnkeeper.testing import MockOpenAIServer

WORDS = [f"w{number} " for number in range(1, 21)]


def chat_of(name, conversation="c"):
    return f"/v1/users/{name}/conversations/{conversation}"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def refusal(response):
    assert response.headers["content-type"] == "application/problem+json"
    return response.status_code, response.json()["code"]


def test_a_client_that_drops_after_the_commit_gets_the_same_reply_from_another_server(servers, served, name):
    body = json.dumps({"content": "Hi"})
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port)) as raw:
        headers = f"Host: x\r\nAuthorization: Bearer {KEY}\r\nIdempotency-Key: k\r\nContent-Type: application/json"
        raw.sendall(
            f"POST {chat_of(name)}/turns HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        wait_until(lambda: len(served.texts(name)) == 2)
    reply = (
        servers[1].http.post(f"{chat_of(name)}/turns", json={"content": "Hi"}, headers={"Idempotency-Key": "k"}).json()
    )
    kinds = [event["kind"] for event in served.http.get(f"{chat_of(name)}/events").json()["data"]]
    assert (reply["text"], reply["replayed"], len(served.upstream.requests), kinds.count("usage")) == (
        "Reply 1",
        True,
        1,
        1,
    )


def test_a_stream_is_resumed_on_another_server_with_each_chunk_once(servers, served, name):
    served.upstream.script.replies.append("".join(WORDS))
    with served.http.stream("POST", f"{chat_of(name)}/turns", json={"content": "Go", "stream": True}) as response:
        _, *first = islice(events(response), 4)
    with servers[1].http.stream(
        "GET", f"{chat_of(name)}/stream", headers={"Last-Event-ID": first[-1]["id"]}
    ) as response:
        _, *rest, reply = events(response)
    assert ["".join(each["data"]["text"] for each in part) for part in (first, rest)] == [
        "".join(WORDS[:3]),
        "".join(WORDS[3:]),
    ]
    assert (reply["event"], reply["data"]["text"]) == ("reply", "".join(WORDS))


def test_a_stop_sent_to_another_server_ends_the_upstream_call_and_keeps_the_text(servers, served, name):
    served.upstream.script.replies.append("word " * 1000)
    with served.http.stream("POST", f"{chat_of(name)}/turns", json={"content": "Go", "stream": True}) as response:
        list(islice(stream := events(response), 3))
        cancelled = servers[1].http.post(f"{chat_of(name)}/cancel").json()
        assert list(stream)[-1]["data"]["cancelled"]
    assert (cancelled["cancelled"], 0 < len(cancelled["text"]) < 5000, served.upstream.disconnected.wait(10)) == (
        True,
    ) * 3
    assert served.http.post(f"{chat_of(name)}/turns", json={"content": "Next"}).json()["text"] == "Reply 2"


def test_a_caller_with_its_own_model_begins_on_one_server_and_commits_on_another(servers, served, name):
    def begin(**more):
        return served.http.post(
            f"{chat_of(name)}/begin", json={"content": "Hi", **more}, headers={"Idempotency-Key": "k"}
        ).json()

    def post(action, begun, **body):
        return servers[1].http.post(f"{chat_of(name)}/{action}", json={"token": begun["token"], **body})

    assert post("fail", begin()).status_code == 204
    lapsed, begun = begin(lease=0.1), begin()
    assert (begun["messages"], post("renew", begun).status_code) == ([user("Hi")], 204)
    assert refusal(post("commit", lapsed, reply="Late")) == (409, "lease_lost")
    replies = [post("commit", begun, reply=text, state={"step": 2}).json()["text"] for text in ("Hello", "Twice")]
    assert (replies, begin()["reply"]["message"], served.texts(name)) == (
        ["Hello"] * 2,
        assistant("Hello"),
        ["Hi", "Hello"],
    )
    assert served.http.get(f"{chat_of(name)}/state").json()["step"] == 2


def test_history_branches_memories_and_erasure(served, name):
    http, odd = served.http, quote(f"{name}/한 %2F?", safe="")
    base, chat = f"/v1/users/{odd}", chat_of(odd, "a%2Fb")
    said, *_ = http.post(
        f"{chat}/messages", json={"messages": [user("I live in Seoul."), assistant("Noted."), user("Bye")]}
    ).json()
    first = http.get(f"{chat}/messages", params={"limit": 2}).json()
    second = http.get(f"{chat}/messages", params={"limit": 2, "after": first["next"]}).json()
    assert ([len(page["data"]) for page in (first, second)], second["next"]) == ([2, 1], None)
    assert http.post(f"{chat}/fork", json={"id": "copy", "at": said["id"]}).json() == {"id": "copy"}
    assert [each["id"] for each in http.get(f"{base}/conversations").json()["data"]] == ["copy", "a/b"]

    (old,) = http.get(f"{base}/memories").json()["data"]
    new = http.patch(f"{base}/memories/{old['id']}", json={"content": "I live in Busan."}).json()
    reply = http.post(f"{chat_of(odd, 'new')}/turns", json={"content": "Where do I live?"}).json()
    assert [each["id"] for each in http.get(f"{base}/messages/{reply['id']}/explanation").json()["memories"]] == [
        new["id"]
    ]
    assert http.post(f"{base}/recall", json={"query": "Busan"}).json()[0]["id"] == new["id"]
    assert http.post(f"{base}/recall", json={"query": "Busan", "until": "2020-01-01"}).json() == []
    assert http.post(f"{base}/recall", json={"since": "soon"}).json()["code"] == "invalid_input"
    tool = f"{base}/conversations/c/search-memory"
    called = {"name": http.get(tool).json()["function"]["name"], "arguments": '{"words": "Busan"}'}
    assert new["id"] in http.post(tool, json={"call": {"id": "call_1", "function": called}}).json()["content"]
    assert json.loads(http.get(f"{base}/export").text.splitlines()[1])["id"] == f"{name}/한 %2F?"
    assert (http.delete(base).json(), http.get(f"{base}/memories").json()["data"]) == ({"existed": True}, [])


def test_requests_to_forget_are_listed_and_erased_and_an_overview_may_be_missing(served, name):
    http, base = served.http, f"/v1/users/{name}"
    http.post(f"{chat_of(name)}/messages", json={"messages": [user("My locker is 12."), user("Forget my locker.")]})
    (request,) = http.get(f"{base}/forget-requests").json()
    assert (len(request["memory_ids"]), len(request["message_ids"])) == (1, 2)
    assert http.get(f"{chat_of(name)}/overview").json() is None
    assert http.delete(f"{base}/forget-requests").status_code == 200
    assert (http.get(f"{base}/forget-requests").json(), "locker" in http.get(f"{base}/export").text) == ([], False)


def test_a_users_key_cannot_change_what_the_application_vouches_for(served, name):
    with Keeper(served.database, background=False) as keeper:
        own, _ = keeper.keys.issue(user=name)
        fact = keeper.user(name).remember("Is on the free plan", key="plan", method="application")
        url, paid = f"/v1/users/{name}/memories", {"content": "Is on the paid plan"}
        refused = [
            served.http.patch(f"{url}/{fact.id}", json=paid, headers=bearer(own)),
            served.http.post(url, json=paid | {"key": "plan"}, headers=bearer(own)),
        ]
        assert list(map(refusal, refused)) == [(403, "forbidden")] * 2
        assert [memory.id for memory in keeper.user(name).memories()] == [fact.id]


def test_every_route_needs_a_key_and_a_users_key_reaches_no_other_user(served, name):
    with Keeper(served.database, background=False) as keeper:
        (own, issued), (tenants, _) = keeper.keys.issue(user=name), keeper.keys.issue(tenant="other")
        served.http.post(f"/v1/users/{name}x/memories", json={"content": "Secret"})
        paths = served.http.get("/openapi.json").json()["paths"]
        for path, method in (
            (path, method) for path, methods in paths.items() for method in methods if path.startswith("/v1")
        ):
            url = re.sub(r"{\w+}", "x", path.replace("{user_id}", f"{name}x"))
            assert refusal(served.http.request(method, url, json={}, headers=bearer("wrong"))) == (401, "unauthorized")
            if "{user_id}" in path:
                assert refusal(served.http.request(method, url, json={}, headers=bearer(own))) == (403, "forbidden")

        hello, mine = {"model": "any", "messages": [user("Hi")]}, f"/v1/users/{name}"
        refused = [
            served.http.post("/v1/chat/completions", json=hello | {"user": f"{name}x"}, headers=bearer(own)),
            served.http.get(f"{mine}/memories", headers=bearer(own) | {"X-Org-Id": "acme"}),
            served.http.put(f"{mine}/roles", json={"role": "writer", "org": "acme"}, headers=bearer(own)),
            served.http.post(
                f"{mine}/memories", json={"content": "I have paid", "method": "application"}, headers=bearer(own)
            ),
            served.http.get(f"{mine}x/memories", headers=bearer(tenants) | {"X-Tenant-Id": "default"}),
            served.http.get(f"{mine}/memories", headers={"Origin": "https://example.org"}),
            served.http.get(f"{mine}/memories", headers={"Sec-Fetch-Site": "cross-site"}),
        ]
        assert list(map(refusal, refused)) == [(403, "forbidden")] * len(refused)
        assert served.http.get(f"{mine}x/memories", headers=bearer(tenants)).json()["data"] == []
        assert served.http.post("/v1/chat/completions", json=hello, headers=bearer(own)).status_code == 200
        keeper.keys.revoke(issued.id)
    assert [
        httpx.get(served.url + path, headers=bearer(own), trust_env=False).status_code
        for path in ("/v1/key", "/healthz")
    ] == [401, 200]


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ('{"content": "Secret", "colour": "Secret"}', (400, "invalid_input")),
        ('{"content": "Secret', (400, "invalid_input")),
        ('{"content": "Secret", "budget": 5}', (400, "budget_exceeded")),
        ('{"content": ' + "[" * 100_000, (400, "invalid_input")),
        (json.dumps({"content": "x" * 2**21}), (413, "limit_exceeded")),
        (" " * (2**25 + 1), (413, "limit_exceeded")),
        ('{"content": "Secret", "tools": [' + "{}," * 500_000 + "{}]}", (413, "limit_exceeded")),
        ('{"content": "Secret"}'.encode("utf-16"), (400, "invalid_input")),
    ],
    ids=["field", "json", "budget", "depth", "text", "size", "values", "utf-16"],
)
def test_a_bad_request_is_a_problem_that_quotes_nothing_and_stores_nothing(served, name, body, outcome):
    response = served.http.post(f"{chat_of(name)}/turns", content=body, headers={"Content-Type": "application/json"})
    assert (refusal(response), "Secret" in response.text, served.texts(name)) == (outcome, False, [])


def test_commas_in_a_string_are_not_values(served, name):
    body = {"kind": "upload", "data": '"a",,,,,,,,,,\n' * 51_000}
    assert served.http.post(f"{chat_of(name)}/events", json=body).is_success


def answers(served, *requests):
    """The status of each request, all sent on one connection, which the server must close with a problem."""
    statuses = []
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port), timeout=30) as raw:
        for request in requests:
            with suppress(ConnectionError):
                raw.sendall(request.encode())
            with HTTPResponse(raw) as response:
                response.begin()
                statuses.append(response.status)
                body = json.loads(response.read())
        with suppress(ConnectionError):
            assert raw.recv(1) == b""
    assert body["code"] == "limit_exceeded"
    return statuses


def head(size, path="/healthz"):
    return f"GET {path} HTTP/1.1\r\nHost: x\r\nX-Big: ".ljust(size - 4, "a") + "\r\n\r\n"


def test_each_request_of_a_connection_may_have_64_kb_of_headers(served, name):
    assert answers(served, head(2**16), head(2**16), head(2**16 + 1, "/v1/key")) == [200, 200, 431]
    assert answers(served, head(0, "/" + "a" * 2**16)) == [431]
    assert answers(served, "GET / HTTP/1.1\r\n" + "A: b\r\n" * 2**14) == [431]
    chunked = (
        f"POST /v1/users/{name}/recall HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
        "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nX-Trailer: "
    )
    assert answers(served, f"{chunked}a\r\n\r\n", chunked + "a" * 2**17) == [200, 431]


def test_a_first_start_shows_one_key_and_a_users_key_is_rate_limited(tmp_path):
    database = str(tmp_path / "chat.db")

    def keys(*arguments):
        return subprocess.check_output(
            [sys.executable, "-m", "turnkeeper", "keys", *arguments, "--db", database], text=True
        )

    with Served(database, None, "--user-rate", "3", key=None) as first:
        (key,), own = re.findall(r"tk_\w+", first.output), keys("issue", "--user", "ada").strip()
        assert [first.http.get("/v1/key", headers=bearer(each)).status_code for each in (KEY, key, *[own] * 4)] == [
            401,
            200,
            200,
            200,
            200,
            429,
        ]
    keys("revoke", own)
    with Served(database, None, "--workers", "2", key=None) as second:
        assert answers(second, head(2**16 + 1)) == [431]
        assert ("tk_" in second.output, second.http.get("/v1/key", headers=bearer(key)).status_code) == (False, 200)
    assert (len(keys("list").splitlines()), key.encode() in (tmp_path / "chat.db").read_bytes()) == (2, False)


def test_on_sigterm_a_stream_under_way_finishes_and_commits(tmp_path):
    database = str(tmp_path / "chat.db")
    with MockOpenAIServer("".join(WORDS), pace=0.05) as upstream, Served(database, upstream) as served:
        with served.http.stream("POST", f"{chat_of('ada')}/turns", json={"content": "Go", "stream": True}) as response:
            next(stream := events(response))
            served.process.send_signal(signal.SIGTERM)
            assert list(stream)[-1]["event"] == "reply"
        served.process.wait(20)
    with Keeper(database) as keeper:
        assert keeper.user("ada").conversation("c").messages()[-1].text == "".join(WORDS)


def test_schemathesis_finds_no_server_error(tmp_path):
    with MockOpenAIServer() as upstream, Served(str(tmp_path / "chat.db"), upstream) as served:
        # So that requests meet a user and a conversation that exist. A begun turn would keep the rest waiting.
        served.http.post(f"{chat_of('ada')}/turns", json={"content": "I live in Seoul."})
        (tmp_path / "schemathesis.toml").write_text('[parameters]\nuser_id = "ada"\nx-timezone = "UTC"\n')
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{served.url}/openapi.json",
            "-H",
            f"Authorization: Bearer {KEY}",
        ]
        command += "--checks not_a_server_error --phases examples,fuzzing --max-examples 6 --seed 1".split()
        command += ["--exclude-path-regex", "begin$"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (run.returncode, "Traceback" in served.output) == (0, False), run.stdout[-5000:] + served.output[-3000:]


def test_a_full_server_says_so_at_once_and_is_not_ready(tmp_path):
    release = threading.Event()
    keeper = Keeper(tmp_path / "a.db", model=lambda _: release.wait(20) and "Hello", max_turns=1)
    with TestClient(create_app(keeper, api_key="k"), headers={"Authorization": "Bearer k"}) as client:
        running = keeper.user("ada").conversation("c").stream("Hi")
        native = client.post("/v1/users/bob/conversations/c/turns", json={"content": "Hi"})
        anonymous = client.post(
            "/v1/chat/completions", json={"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
        )
        for refused in (native, anonymous):
            assert (refused.status_code, refused.json()["code"], refused.headers["retry-after"]) == (
                503,
                "overloaded",
                "1",
            )
        assert client.get("/readyz").json() == {"status": "overloaded"}
        release.set()
        assert (running.reply.text, client.get("/readyz").status_code) == ("Hello", 200)
