"""Stand-ins for the model and the clock, and a conformance kit for any chat backend. Use a real database."""

from turnkeeper.testing.clock import FakeClock
from turnkeeper.testing.conformance.adapters import BROKEN, KeeperBackend
from turnkeeper.testing.conformance.backend import Backend, Claim, Setup
from turnkeeper.testing.conformance.verdicts import INVARIANTS, Verdict, check
from turnkeeper.testing.rules import prompt_problems
from turnkeeper.testing.scripted import ScriptedModel, tool_call
from turnkeeper.testing.server import MockOpenAIServer, Response

__all__ = [
    "BROKEN",
    "INVARIANTS",
    "Backend",
    "Claim",
    "FakeClock",
    "KeeperBackend",
    "MockOpenAIServer",
    "Response",
    "ScriptedModel",
    "Setup",
    "Verdict",
    "check",
    "prompt_problems",
    "tool_call",
]
