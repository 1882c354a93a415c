"""One record of each turn, for the log, the trace and the metrics."""

import logging
import time
from collections.abc import Iterator

import msgspec

from turnkeeper.context.request import Prompt
from turnkeeper.domain.plan import PromptPlan, Reason
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core import telemetry, usage
from turnkeeper.engine.turns.request import TurnRequest

turns = logging.getLogger("turnkeeper.turns")
invariants = logging.getLogger("turnkeeper.invariants")
_TRIMMED = Reason.OVER_BUDGET, Reason.OUTSIDE_WINDOW


class TurnLog:
    def __init__(self, request: TurnRequest) -> None:
        self._request, self._began, self._ended = request, time.perf_counter(), False
        self.span = telemetry.start("turn", turn_id=request.turn_id)

    def end(self, outcome: Reply | str, prompt: Prompt | None = None) -> None:
        """`outcome` is the reply or, if the turn failed, the cause."""
        if self._ended:
            return
        self._ended, seconds = True, time.perf_counter() - self._began
        reply, cause = (None, outcome) if isinstance(outcome, str) else (outcome, None)
        name = (
            "failed"
            if reply is None
            else "replayed"
            if reply.replayed
            else "cancelled"
            if reply.cancelled
            else "committed"
        )
        plan = reply.plan if reply else prompt.plan if prompt else None
        if prompt:
            for invariant, detail in broken_invariants(prompt.plan):
                violated(invariant, self._request.turn_id, detail)
        telemetry.measure("turn.duration", seconds, outcome=name)
        if reply and not reply.replayed:
            telemetry.measure("prompt.tokens", reply.plan.tokens)
            usage.measure(reply.usage)
        if turns.isEnabledFor(logging.INFO):
            record = self._record(reply, plan, prompt) | {
                "outcome": name,
                "cause": cause,
                "ms": round(seconds * 1000, 2),
            }
            turns.info("%s", msgspec.json.encode(record).decode(), extra={"turnkeeper": record})
        telemetry.end(self.span, cause, outcome=name, tokens=plan and plan.tokens, budget=plan and plan.budget)

    def _record(self, reply: Reply | None, plan: PromptPlan | None, prompt: Prompt | None) -> dict[str, object]:
        request, ref = self._request, self._request.ref
        with telemetry.within(self.span):
            trace_id = telemetry.trace_id()
        record: dict[str, object] = {
            "turn_id": request.turn_id,
            "tenant": ref.identity.tenant,
            "user_id": ref.identity.name,
            "conversation_id": ref.id,
            "idempotency_key": request.key,
            "reply_id": reply and reply.id,
            "trace_id": trace_id,
        }
        if plan:
            record |= {"boundary": plan.boundary, "budget": plan.budget, "tokens_after": plan.tokens}
        if plan and prompt:
            trimmed = [each for each in plan.excluded if each.reason in _TRIMMED]
            rows = {entry.id: entry.tokens for entry in prompt.loaded}
            record |= {
                "rows_loaded": len(rows),
                "rows_trimmed": sum(each.id in rows for each in trimmed),
                "tokens_before": plan.tokens + sum(rows.get(each.id, 0) for each in trimmed),
                "memories_in": [{"id": item.id, **item.provenance} for item in prompt.reminders if item.provenance],
                "recalled": plan.recalled_ids,
                "left_out": [
                    {"id": each.id, "reason": str(each.reason)} for each in plan.excluded if each.id not in rows
                ],
            }
        return record


def broken_invariants(plan: PromptPlan) -> Iterator[tuple[str, str]]:
    if not {*plan.history_ids, *plan.recalled_ids}.isdisjoint(plan.current_ids):
        yield "current_message_once", "A prompt held its current message twice."
    if plan.tokens > plan.budget:
        yield "within_budget", "A prompt was over its budget."


def violated(invariant: str, record_id: str, detail: str) -> None:
    fields = {"invariant": invariant, "record_id": record_id}
    invariants.error(
        "The invariant %s is violated by %s: %s", invariant, record_id, detail, extra={"turnkeeper": fields}
    )
