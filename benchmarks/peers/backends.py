"""The same chat turn on each side, with an instant fake model, about 40 messages in the window, and a synced commit."""

import asyncio
import os
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager

from agents import Agent, Model, ModelResponse, Runner, SessionSettings, SQLiteSession, Usage
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from benchmarks.workload import Talk, fill
from turnkeeper import Keeper

WINDOW = 40
# What holds about that many of the workload's messages, beside a summary.
BUDGET = 3400


def answers():
    """Made beforehand, so that no side is timed making them."""
    talk = Talk(7)
    return iter([talk.answer() for _ in range(4000)])


def key():
    return os.urandom(8).hex()


@contextmanager
def turnkeeper(path, size, **settings):
    replies = answers()
    with Keeper(path, model=lambda _: next(replies), budget=BUDGET, **settings) as keeper:
        fill(chat := keeper.user("ada").conversation("long"), size)
        keeper.settle()
        yield lambda text: chat.send(text, idempotency_key=key())


def graph(model, window=WINDOW):
    """It deletes what leaves the window, which is LangGraph's fastest way to keep a long chat."""

    def respond(state):
        old = state["messages"][: -window + 1] if window else []
        return {"messages": [*(RemoveMessage(id=message.id) for message in old), model(state["messages"])]}

    return StateGraph(MessagesState).add_node(respond).add_edge(START, "respond")


def plain_model():
    """No LangChain model object, whose callbacks would be LangGraph's cost and not the others'."""
    replies = answers()
    return lambda _: {"role": "assistant", "content": next(replies)}


@contextmanager
def langgraph(path, size, window=WINDOW, durability=None):
    with SqliteSaver.from_conn_string(path) as saver:
        app, thread = graph(plain_model(), window).compile(saver), {"configurable": {"thread_id": "long"}}
        history = list(Talk(0).history(size))
        # Each old turn leaves a checkpoint, as it would have in use.
        for start in range(0, size, 2):
            added = [{**history[at], "id": str(at)} for at in (start, start + 1)]
            removed = [RemoveMessage(id=str(at - window)) for at in (start, start + 1) if window and at >= window]
            app.update_state(thread, {"messages": added + removed}, "respond")
        yield lambda text: app.invoke({"messages": [{"role": "user", "content": text}]}, thread, durability=durability)


class AgentsModel(Model):
    def __init__(self, answer):
        self._answer = answer

    async def get_response(self, system_instructions, input, *_, **__):
        text = ResponseOutputText(type="output_text", text=self._answer(input)["content"], annotations=[])
        message = ResponseOutputMessage(id=key(), type="message", role="assistant", status="completed", content=[text])
        return ModelResponse([message], Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def agents_session(path, name="long"):
    return SQLiteSession(name, path, session_settings=SessionSettings(limit=WINDOW))


@contextmanager
def agents(path, size, runner=True):
    model, session = plain_model(), agents_session(path)
    agent = Agent("chat", model=AgentsModel(model))

    async def bare(text):
        await session.get_items(WINDOW)
        await session.add_items([{"role": "user", "content": text}])
        await session.add_items([model(None)])

    with asyncio.Runner() as loop, closing(session):
        loop.run(session.add_items(list(Talk(0).history(size))))
        yield lambda text: loop.run(Runner.run(agent, text, session=session) if runner else bare(text))


@contextmanager
def floor(path, size):
    """Bare sqlite3: two synced transactions and one read."""
    model = plain_model()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (text); BEGIN")
        database.executemany("INSERT INTO log VALUES (?)", [(each["content"],) for each in Talk(0).history(size)])
        database.execute("COMMIT")

        def turn(text):
            database.execute("INSERT INTO log VALUES (?)", (text,))
            window = database.execute("SELECT text FROM log ORDER BY rowid DESC LIMIT ?", (WINDOW,)).fetchall()
            database.execute("INSERT INTO log VALUES (?)", (model(window)["content"],))

        yield turn


@asynccontextmanager
async def async_turnkeeper(path, **settings):
    replies = answers()
    async with Keeper(path, model=lambda _: next(replies), budget=BUDGET, **settings) as keeper:
        yield lambda name, text: keeper.user(name).conversation("c").asend(text, idempotency_key=key())


@asynccontextmanager
async def async_langgraph(path, durability=None):
    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        app = graph(plain_model()).compile(saver)
        yield lambda name, text: app.ainvoke(
            {"messages": [{"role": "user", "content": text}]},
            {"configurable": {"thread_id": name}},
            durability=durability,
        )


@asynccontextmanager
async def async_agents(path):
    agent, sessions = Agent("chat", model=AgentsModel(plain_model())), {}

    def turn(name, text):
        sessions[name] = sessions.get(name) or agents_session(path, name)
        return Runner.run(agent, text, session=sessions[name])

    yield turn
    for session in sessions.values():
        session.close()
