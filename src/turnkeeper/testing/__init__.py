"""Stand-ins for the model and the clock, for your tests and ours. Use a real database."""

from turnkeeper.testing.clock import FakeClock
from turnkeeper.testing.rules import prompt_problems
from turnkeeper.testing.scripted import ScriptedModel, tool_call
from turnkeeper.testing.server import MockOpenAIServer, Response

__all__ = ["FakeClock", "MockOpenAIServer", "Response", "ScriptedModel", "prompt_problems", "tool_call"]
