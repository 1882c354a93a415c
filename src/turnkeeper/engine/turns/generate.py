"""Calls the keeper's model for an attempt, outside any transaction."""

from turnkeeper.domain.errors import BudgetExceeded, PromptTooLong
from turnkeeper.domain.messages import attachments_of
from turnkeeper.domain.records import Usage
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.providers.model import Listener

# Providers word their limits in too many ways to parse, so the budget steps down until it is accepted.
_SHRINK = 0.7
_MOST_CALLS = 10
_NOTICE = (
    "No model is set, so this is not a real reply. To set one, pass --model openai:NAME or --model anthropic:NAME, "
    "set TURNKEEPER_MODEL for the command line, or give Keeper a model."
)


def generate(attempt: Attempt, listener: Listener | None) -> Answer:
    runtime, request = attempt.runtime, attempt.request
    model = runtime.model
    if model is None:
        return Answer({"role": "assistant", "content": _notice(attempt)}, Usage(), notice=True)
    wasted, learn, calls = Usage(), False, 0
    while True:
        calls += 1
        prompt = attempt.prompt
        try:
            with telemetry.within(attempt.log.span), telemetry.step("model", model=model.name):
                message, usage = model.generate(
                    prompt.messages, request.compiler.settings.tools, request.options, listener
                )
        except PromptTooLong:
            if (
                calls == _MOST_CALLS
                or (listener and listener.length)
                or not _try_to_shrink(attempt, prompt.plan.tokens * _SHRINK)
            ):
                raise
            # An attachment may be what made this prompt too long, so do not lower the limit for every user because of
            # it.
            learn = not any(map(attachments_of, prompt.messages))
            continue
        limit = attempt.truncated_to(usage)
        # Streamed text has been seen and cannot be taken back. The commit lowers the next turn's budget.
        if usage and limit and not listener and calls < _MOST_CALLS and _try_to_shrink(attempt, limit):
            wasted, learn = wasted + usage, True
            continue
        if learn:
            runtime.limits.learn(request.model, prompt.plan.budget)
        return Answer(message, usage, wasted)


def _try_to_shrink(attempt: Attempt, budget: float) -> bool:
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
