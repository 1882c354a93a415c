"""The conformance kit on Turnkeeper and its peers, each used as its own documentation recommends."""

import asyncio
import json
import sqlite3
from importlib import metadata

from agents import Agent, OpenAIChatCompletionsModel, Runner, SessionSettings, SQLiteSession
from langchain_core.messages import convert_to_openai_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from mem0 import Memory
from openai import AsyncOpenAI, OpenAI

from benchmarks.workload import print_table
from turnkeeper.testing import INVARIANTS, Backend, KeeperBackend, check


def complete(setup, messages):
    with OpenAI(base_url=setup.model_url, api_key="mock") as client:
        return client.chat.completions.create(model="mock", messages=messages).choices[0].message.content


class Agents(Backend):
    """A Runner with a SQLiteSession that is limited by count. It has no idempotency key, and extracts nothing."""

    remembers = deduplicates = False

    def send(self, user, conversation, text, key):
        async def run():
            limit = SessionSettings(limit=self.setup.window)
            session = SQLiteSession(f"{user}/{conversation}", self.setup.folder / "db", session_settings=limit)
            try:
                async with AsyncOpenAI(base_url=self.setup.model_url, api_key="mock") as client:
                    agent = Agent("chat", model=OpenAIChatCompletionsModel("mock", client))
                    return (await Runner.run(agent, text, session=session)).final_output
            finally:
                session.close()

        return asyncio.run(run())


class LangGraph(Backend):
    """A checkpointer and trim_messages. The key is the message's id, which keeps the message single but not its reply.

    Its store holds what an application puts there, and leaves extracting, checking and correcting to the application.
    """

    remembers = deduplicates = False

    def __init__(self, setup):
        super().__init__(setup)
        self.database = sqlite3.connect(setup.folder / "db", check_same_thread=False)
        graph = StateGraph(MessagesState).add_node("respond", self.respond).add_edge(START, "respond")
        self.graph = graph.compile(SqliteSaver(self.database))

    def respond(self, state):
        kept = trim_messages(
            state["messages"], max_tokens=self.setup.budget, token_counter=count_tokens_approximately, start_on="human"
        )
        return {"messages": [{"role": "assistant", "content": complete(self.setup, convert_to_openai_messages(kept))}]}

    def send(self, user, conversation, text, key):
        thread = {"configurable": {"thread_id": f"{user}/{conversation}"}}
        state = self.graph.invoke({"messages": [{"role": "user", "content": text, "id": key}]}, thread)
        return state["messages"][-1].content

    def close(self):
        self.database.close()


class Mem0(Backend):
    """Search, answer, then add. It keeps no history for the prompt, and has no idempotency key."""

    trims = deduplicates = False

    def __init__(self, setup):
        super().__init__(setup)
        mock = {"openai_base_url": setup.memory_url, "api_key": "mock"}
        vectors = {"path": str(setup.folder / "vectors"), "embedding_model_dims": setup.dimensions}
        self.memory = Memory.from_config(
            {
                "llm": {"provider": "openai", "config": mock},
                "embedder": {"provider": "openai", "config": mock},
                "vector_store": {"provider": "qdrant", "config": vectors},
                "history_db_path": str(setup.folder / "db"),
            }
        )

    def send(self, user, conversation, text, key):
        found = self.memory.search(text, filters={"user_id": user}, top_k=3)["results"]
        system = "\n".join(["What you remember of the user:", *(f"- {each['memory']}" for each in found)])
        asked = {"role": "user", "content": text}
        reply = complete(self.setup, [{"role": "system", "content": system}, asked])
        self.memory.add([asked, {"role": "assistant", "content": reply}], user_id=user)
        return reply

    def extraction(self, claim, prompt):
        """A correction is linked to the one memory before it, which is all that the format lets a model do."""
        found = (
            [{"id": "0", "text": claim.content, "attributed_to": "user", "linked_memory_ids": ["0"]}] if claim else []
        )
        return json.dumps({"memory": found})

    def close(self):
        self.memory.close()
        self.memory.vector_store.client.close()


if __name__ == "__main__":
    sides = {"turnkeeper": KeeperBackend, "openai-agents": Agents, "langgraph": LangGraph, "mem0ai": Mem0}
    verdicts = {
        f"{name} {metadata.version(name)}": [check(side, each) for each in INVARIANTS] for name, side in sides.items()
    }
    print_table(("Backend", *INVARIANTS), [(name, *(each.outcome for each in row)) for name, row in verdicts.items()])
    for name, row in verdicts.items():
        for verdict in row:
            if not verdict.ok:
                print(f"{name}, {verdict}\n")
