"""Runs the scenarios, and says how each went."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.testing.conformance import scenarios
from turnkeeper.testing.conformance.backend import Backend
from turnkeeper.testing.conformance.trial import Broken, Trial, trial

# By name: the scenario, and the adapter's flag that offers it.
_CHECKS = {
    "once": (scenarios.appears_once, None),
    "corrections": (scenarios.corrections_replace, "remembers"),
    "trimming": (scenarios.trims_the_same, "trims"),
    "retries": (scenarios.commits_once, "deduplicates"),
    "evidence": (scenarios.needs_evidence, "remembers"),
}
INVARIANTS = tuple(_CHECKS)


@dataclass(frozen=True)
class Verdict:
    invariant: str
    outcome: Literal["holds", "fails", "not offered", "error"]
    """Only `turnkeeper check` gives "error", where `check` has raised."""
    reason: str = ""
    conversation: tuple[str, ...] = ()
    prompt: tuple[Json, ...] = ()
    """The last that the model received before the failure."""

    @property
    def ok(self) -> bool:
        return self.outcome not in ("fails", "error")

    def __str__(self) -> str:
        head = f"{self.invariant}: {self.outcome}"
        if self.ok:
            return head
        if self.outcome == "error":
            return f"{head}. {self.reason}"
        prompt = [f"{message['role']}: {text_of(message)}" for message in self.prompt]
        told, last = ("".join(f"\n    {line}" for line in lines) for lines in (self.conversation, prompt))
        return f"{head}. {self.reason}\n  The conversation:{told}\n  The last prompt:{last}"


def check(backend: type[Backend], invariant: str) -> Verdict:
    """An error in the adapter or the backend is raised, since it says nothing about the invariant."""
    if invariant not in _CHECKS:
        raise InvalidInput(f"invariant must be one of {', '.join(INVARIANTS)}.")
    if any(map(inspect.iscoroutinefunction, (backend.send, backend.extraction, backend.settle, backend.close))):
        raise InvalidInput("An adapter's methods are synchronous. Call an async backend with asyncio.run.")
    scenario, flag = _CHECKS[invariant]
    if flag and not getattr(backend, flag):
        return Verdict(invariant, "not offered")
    transcript: list[str] = []
    trials: list[Trial] = []

    @contextmanager
    def new_trial() -> Iterator[Trial]:
        transcript.clear()
        with trial(backend, transcript) as made:
            trials.append(made)
            yield made

    try:
        scenario(new_trial)
    except Broken as broken:
        prompts = trials[-1].prompts
        return Verdict(invariant, "fails", str(broken), tuple(transcript), tuple(prompts[-1] if prompts else ()))
    return Verdict(invariant, "holds")
