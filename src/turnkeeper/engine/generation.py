"""Calls the keeper's model for an attempt, outside any transaction."""

from typing import NamedTuple

from turnkeeper.domain.errors import BudgetExceeded, PromptTooLong
from turnkeeper.domain.messages import Json, attachments_of
from turnkeeper.domain.records import Reply, Usage
from turnkeeper.engine import admission, telemetry
from turnkeeper.engine.asking import Ask
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.runtime import Runtime
from turnkeeper.providers.model import Listener

# Providers word their limits in too many ways to parse, so the budget steps down until it is accepted.
_SHRINK = 0.7
_MOST_CALLS = 10
_NOTICE = (
    "No model is set, so this is not a real reply. To set one, pass --model openai:NAME or --model anthropic:NAME, "
    "set TURNKEEPER_MODEL for the command line, or give Keeper a model."
)


class Answer(NamedTuple):
    message: Json
    usage: Usage | None = None
    wasted: Usage | None = None
    notice: bool = False
    cancelled: bool = False

    def commit(self, attempt: Attempt) -> Reply:
        return attempt.commit(
            self.message, self.usage, wasted=self.wasted, notice=self.notice, cancelled=self.cancelled
        )


def run(runtime: Runtime, ask: Ask) -> Reply:
    attempt = admission.begin(runtime, ask)
    if isinstance(attempt, Reply):
        return attempt
    try:
        return generate(attempt, None).commit(attempt)
    except BaseException as error:
        attempt.fail(error)
        raise


def generate(attempt: Attempt, listener: Listener | None) -> Answer:
    runtime, ask = attempt.runtime, attempt.ask
    model = runtime.config.model
    if model is None:
        return Answer({"role": "assistant", "content": _notice(attempt)}, Usage(), notice=True)
    wasted, learn, calls = Usage(), False, 0
    while True:
        calls += 1
        prompt = attempt.prompt
        try:
            with telemetry.within(attempt.report.span), telemetry.step("model", model=model.name):
                message, usage = model.generate(prompt.messages, ask.compiler.settings.tools, ask.options, listener)
        except PromptTooLong:
            if (
                calls == _MOST_CALLS
                or (listener and listener.length)
                or not _shrunk(attempt, prompt.plan.tokens * _SHRINK)
            ):
                raise
            # One user's PDF says nothing about what the model can hold for everyone else.
            learn = not any(map(attachments_of, prompt.messages))
            continue
        limit = attempt.truncated_to(usage)
        # Streamed text has been seen and cannot be taken back. The commit lowers the next turn's budget.
        if usage and limit and not listener and calls < _MOST_CALLS and _shrunk(attempt, limit):
            wasted, learn = wasted + usage, True
            continue
        if learn:
            runtime.learn_limit(ask.model, prompt.plan.budget)
        return Answer(message, usage, wasted)


def _shrunk(attempt: Attempt, budget: float) -> bool:
    try:
        attempt.shrink(int(budget))
    except BudgetExceeded:
        return False
    return True


def _notice(attempt: Attempt) -> str:
    prompt = attempt.prompt
    lines = [f"- {item.text}" + (f" ({item.label})" if item.label else "") for item in prompt.reminders]
    earlier = len(prompt.plan.history_ids)
    seen = f"A model would have seen {earlier} earlier message{'' if earlier == 1 else 's'} of this conversation"
    return "\n".join([_NOTICE, f"{seen}, and been reminded of{':' if lines else ' nothing.'}", *lines])
