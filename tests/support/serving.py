"""Runs `turnkeeper serve` as a real process on loopback."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress

import httpx
import openai

from tests.support.basics import wait_until

KEY = "test-only-key"


class Served:
    def __init__(self, database, upstream=None, *arguments, key=KEY):
        self.database, self.upstream = database, upstream
        self._command = [sys.executable, "-m", "turnkeeper", "serve", "--db", database, "--port", "0", *arguments]
        self._variables = {"TURNKEEPER_API_KEY": key or "", "TURNKEEPER_MEMORY_MODEL": "none", "TURNKEEPER_MODEL": ""}
        if upstream:
            self._variables |= {
                "OPENAI_BASE_URL": upstream.url,
                "OPENAI_API_KEY": "mock",
                "TURNKEEPER_MODEL": "openai:mock",
            }

    def __enter__(self):
        self._output = tempfile.NamedTemporaryFile("a")
        self.process = subprocess.Popen(
            self._command, env=os.environ | self._variables, stdout=self._output, stderr=self._output
        )
        try:
            self.url = wait_until(lambda: self.process.poll() or re.search(r"http://127\S+\d", self.output), 60)[0]
            self.http = httpx.Client(
                base_url=self.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60, trust_env=False
            )
            assert self.http.get("/readyz").status_code == 200
        except BaseException:
            self.process.kill()
            print(self.output)
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(40)
        self.process.kill()
        self._output.close()

    @property
    def output(self):
        with open(self._output.name) as file:
            return file.read()

    def sdk(self, user=None, conversation=None, url=None, **settings):
        headers = {name: value for name, value in (("X-User-Id", user), ("X-Conversation-Id", conversation)) if value}
        return openai.OpenAI(
            base_url=f"{url or self.url}/v1", api_key=KEY, default_headers=headers, **settings
        ).chat.completions

    def texts(self, user, conversation="c"):
        page = self.http.get(f"/v1/users/{user}/conversations/{conversation}/messages").json()
        return [message["text"] for message in page["data"]]


def events(response):
    """Each server-sent event's fields, with its data decoded."""
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields | {"data": json.loads(fields["data"])}
            fields = {}
