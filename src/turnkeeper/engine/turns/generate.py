"""Calls the keeper's model for an attempt, outside any transaction."""

from turnkeeper.context.fitting import Level, Repair
from turnkeeper.domain.errors import BudgetExceeded, ModelError, PromptTooLong
from turnkeeper.domain.messages import attachments_of
from turnkeeper.domain.records import Usage
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.providers.failures import is_a_content_filter, may_be_about_the_history
from turnkeeper.providers.model import Listener
from turnkeeper.store import turns

# Providers word their limits in too many ways to parse, so the budget steps down until it is accepted.
_SHRINK = 0.7
_MOST_CALLS = 10
_NOTICE = (
    "No model is set, so this is not a real reply. To set one, pass --model openai:NAME or --model anthropic:NAME, "
    "set TURNKEEPER_MODEL for the command line, or give Keeper a model."
)


def generate(attempt: Attempt, listener: Listener | None) -> Answer:
    runtime, request = attempt.runtime, attempt.request
    if (model := request.model) is None:
        return Answer({"role": "assistant", "content": _notice(attempt)}, Usage(), notice=True)
    wasted, learn, calls, refusal = Usage(), False, 0, None
    while True:
        calls += 1
        prompt = attempt.prompt
        try:
            with telemetry.within(attempt.log.span), telemetry.model_call(model.name):
                message, usage, details = model.generate(
                    prompt.messages, request.compiler.settings.tools, request.options, listener
                )
                telemetry.answered(usage)
        except ModelError as error:
            if calls == _MOST_CALLS or (listener and listener.has_begun):
                raise
            if isinstance(error, PromptTooLong) and _try_to_shrink(attempt, prompt.plan.tokens * _SHRINK):
                # An attachment may be what made this prompt too long, so it must not lower the limit for every user.
                learn = not any(map(attachments_of, prompt.messages))
                continue
            if not may_be_about_the_history(error, request.options):
                raise
            refusal = refusal or error
            if _try_to_repair(attempt, Level.FACTS if is_a_content_filter(error) else Level.ATTACHMENTS):
                continue
            raise refusal from refusal.__cause__
        limit = attempt.truncated_to(usage)
        # Streamed text has been seen and cannot be taken back. The commit lowers the next turn's budget.
        if usage and limit and not listener and calls < _MOST_CALLS and _try_to_shrink(attempt, limit):
            wasted, learn = wasted + usage, True
            continue
        if learn:
            runtime.limits.learn(request.limit_key, prompt.plan.budget)
        if refusal:
            runtime.refusals.learn((request.ref.key, model.name), attempt.compiler.settings.reader.repair)
        return Answer(message, usage, details, wasted)


def _try_to_repair(attempt: Attempt, most: Level) -> bool:
    """Compile the prompt with the next repair that changes it, if there is one."""
    refused, boundary = attempt.prompt.encoded, attempt.turn.opening.boundary
    tried = attempt.compiler.settings.reader.repair
    with attempt.runtime.db.read(attempt.ref.identity) as tx:
        failed = frozenset(
            turns.failed_among(tx, [each.position for each in attempt.prompt.loaded if each.role == "user"])
        )
    # A repair that an earlier turn learnt does not cover the messages since.
    for level in range(max(tried.level + (tried.upto == boundary), Level.UNANSWERED), most + 1):
        attempt.repair(Repair(Level(level), boundary, failed))
        if attempt.prompt.encoded != refused:
            return True
    return False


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
