"""A `Session` for the OpenAI Agents SDK."""

from typing import Any

from agents import RunConfig, SessionSettings
from agents.run_config import CallModelData, ModelInputData

from turnkeeper import Conversation
from turnkeeper.context.tags import without_imitations
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import text_of
from turnkeeper.protocols.responses.items import as_items, as_messages, to_input


class TurnkeeperSession:
    """Keeps a run's items in a conversation, where they feed memory and recall.

    By itself it gives the runner all of the history, as any session does. With `run_config()`, the model gets
    Turnkeeper's prompt instead: memories, recall, and history within the budget.
    """

    def __init__(self, conversation: Conversation, session_settings: SessionSettings | None = None) -> None:
        self.session_id = conversation.id
        self.session_settings = session_settings
        self._chat = conversation

    async def get_items(self, limit: int | None = None) -> list[Any]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        messages = await (self._chat.amessages() if limit is None else self._chat.alatest(limit))
        items = [item for message in messages for item in as_items(message.raw)]
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[Any]) -> None:
        if items:
            await self._chat.aappend(as_messages(check_json(items, "list of items"), exact=True))

    async def pop_item(self) -> Any | None:
        """The log keeps it, on a branch that was left."""
        while newest := await self._chat.alatest(2):
            items = as_items(newest[-1].raw)
            await self._chat.arewind(newest[0].id if len(newest) == 2 else None)
            await self.add_items(items[:-1])
            if items:
                return items[-1]
        return None

    async def clear_session(self) -> None:
        await self._chat.adelete()

    def run_config(self, **settings: Any) -> RunConfig:
        """Pass it to the runner together with this session. It takes `RunConfig`'s other settings."""
        return RunConfig(call_model_input_filter=self._compile, session_settings=SessionSettings(limit=0), **settings)

    async def _compile(self, call: CallModelData[Any]) -> ModelInputData:
        """The run's own items, from the user's message on, go to the model whole, with imitations of blocks escaped."""
        items: list[Any] = call.model_data.input
        start = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=0)
        current = as_messages(check_json(items[start:], "list of items"))
        asked = [message for message in await self._chat.alatest(len(items) - start) if message.role == "user"]
        stored = not current or current[0]["role"] != "user" or (asked and asked[-1].text == text_of(current[0]))
        prompt = (
            await self._chat.apreview(
                None if stored and len(current) != 1 else current[:1] or None, system=call.model_data.instructions
            )
        ).messages
        end = max((at for at, message in enumerate(prompt) if message["role"] == "user"), default=len(prompt))
        system = prompt[0]["content"] if prompt[0]["role"] == "system" else None
        earlier: list[Any] = to_input(prompt[bool(system) : end])
        return ModelInputData(input=earlier + list(map(_escaped, items[start:])), instructions=system)


def _escaped(item: Any) -> Any:
    field, role = ("output", "tool") if "output" in item else ("content", item.get("role"))
    return item | {field: without_imitations(item[field], role)} if field in item else item
