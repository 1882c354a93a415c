"""A memory model whose answers a test dictates. It stands in for the verifier too."""

import json

from turnkeeper.testing import ScriptedModel


def operation(op, text, quote, *targets, **fields):
    """`targets` and `needs` are words of the facts or messages that are meant."""
    return {"op": op, "text": text, "quote": quote, "targets": targets, **fields}


def add(text, quote, **fields):
    return operation("add", text, quote, **fields)


def update(text, quote, *targets, **fields):
    return operation("update", text, quote, *targets, **fields)


def forget(quote, *targets, **fields):
    return operation("forget", "", quote, *targets, **fields)


def lines_of(shown, part="messages"):
    return {name: text for day in shown.get(part, {}).values() for name, _, text in day}


def facts_of(shown):
    return {name: text for category in shown.get("facts", {}).values() for name, text in category.items()}


def answer(*operations, **rest):
    """A reply to a request for operations, with the ids that the request gave."""

    def reply(prompt):
        shown = json.loads(prompt[-1]["content"])
        facts, lines = facts_of(shown), lines_of(shown, "earlier") | lines_of(shown)

        def ids(words):
            return [next(name for name, text in (facts | lines).items() if word in text) for word in words]

        def cited(each):
            holding = [name for name, text in lines.items() if each.get("within", each["quote"]) in text]
            return {"message": holding[-1] if holding else next(iter(lines_of(shown))), **each}

        made = [cited(each) | {name: ids(each.get(name, ())) for name in ("targets", "needs")} for each in operations]
        return json.dumps({**rest, "operations": made, "state": [cited(each) for each in rest.get("state", ())]})

    return reply


class Mind(ScriptedModel):
    """`replies` answer its requests for operations. `judge` gives the verdict on a check, and by default agrees."""

    def __init__(self, *replies):
        super().__init__(*replies, otherwise=answer())
        self.judge = lambda check: "yes"
        self.verifications = []

    def __call__(self, messages):
        shown = json.loads(messages[-1]["content"])
        if "checks" not in shown:
            return super().__call__(messages)
        self.verifications.append(shown)
        lines = lines_of(shown)
        verdicts = [{"n": c["n"], "verdict": self.judge(c | {"said": lines[c["message"]]})} for c in shown["checks"]]
        return json.dumps({"verdicts": verdicts})

    @property
    def shown(self):
        return json.loads(self.prompts[-1][-1]["content"])

    @property
    def checks(self):
        return [check for shown in self.verifications for check in shown["checks"]]
