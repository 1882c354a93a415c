"""Turnkeeper's own adapter, and five that each break one invariant on purpose, to show that the kit catches it."""

import itertools
import json
from dataclasses import replace

from turnkeeper import Conversation, Keeper, Reply
from turnkeeper.providers.openai import OpenAIModel
from turnkeeper.testing.conformance.backend import Backend, Claim, Setup


class KeeperBackend(Backend):
    _verdict = "no"

    def __init__(self, setup: Setup) -> None:
        from openai import OpenAI

        super().__init__(setup)
        model, memory_model = (
            OpenAIModel("mock", client=OpenAI(base_url=url, api_key="mock"))
            for url in (setup.model_url, setup.memory_url)
        )
        self.keeper = Keeper(setup.folder / "chat.db", model=model, memory_model=memory_model, budget=setup.budget)

    def send(self, user: str, conversation: str, text: str, key: str) -> str:
        return self.turn(user, self.keeper.user(user).conversation(conversation), text, key).text

    def turn(self, user: str, chat: Conversation, text: str, key: str) -> Reply:
        return chat.send(text, idempotency_key=key)

    def extraction(self, claim: Claim | None, prompt: list[dict[str, str]]) -> str:
        shown = json.loads(prompt[-1]["content"])
        if "checks" in shown:
            return json.dumps({"verdicts": [{"n": each["n"], "verdict": self._verdict} for each in shown["checks"]]})
        if claim is None:
            return json.dumps({"operations": [], "items": []})
        self._verdict = "yes" if claim.true else "no"
        source = next(name for day in shown["messages"].values() for name, _, text in day if text == claim.quote)
        # Each scenario has one fact at most, so whatever is stored is what a claim changes.
        stored = [name for category in shown.get("facts", {}).values() for name in category]
        found = {"op": "update", "message": source, "quote": claim.quote, "text": claim.content, "targets": stored}
        return json.dumps({"operations": [found]})

    def settle(self) -> None:
        self.keeper.settle()

    def close(self) -> None:
        self.keeper.close()


class Echoing(KeeperBackend):
    """Searches after storing, and so finds the current message."""

    def turn(self, user: str, chat: Conversation, text: str, key: str) -> Reply:
        return chat.send(text, idempotency_key=key, context=text)


class Hoarding(KeeperBackend):
    """Keeps a fact beside its correction."""

    statuses: tuple[str, ...] = ("superseded",)

    def turn(self, user: str, chat: Conversation, text: str, key: str) -> Reply:
        kept = [each.content for each in self.keeper.user(user).memories(None) if each.status in self.statuses]
        return chat.send(text, idempotency_key=key, system="\n".join(kept) or None)


class Drifting(KeeperBackend):
    """Trims by something other than what is stored."""

    _load = itertools.cycle((0, 200, 400))

    def __init__(self, setup: Setup) -> None:
        super().__init__(replace(setup, budget=setup.budget - next(self._load)))


class Repeating(KeeperBackend):
    """Answers a retry afresh."""

    def turn(self, user: str, chat: Conversation, text: str, key: str) -> Reply:
        reply = chat.send(text, idempotency_key=key)
        return chat.send(text) if reply.replayed else reply


class Credulous(Hoarding):
    """Believes its memory model."""

    statuses = ("rejected", "uncertain")


BROKEN = {"once": Echoing, "corrections": Hoarding, "trimming": Drifting, "retries": Repeating, "evidence": Credulous}
