"""The async forms do what the sync ones do, without blocking the loop."""

import asyncio
import inspect

import pytest

from tests.support.basics import result, texts, user
from turnkeeper import Conversation, InvalidInput, Keeper, TurnNotCommitted, User
from turnkeeper.testing import tool_call


@pytest.mark.parametrize("handle", [Keeper, User, Conversation])
def test_every_call_that_does_io_has_an_async_form(handle):
    public = {
        name
        for name, _ in inspect.getmembers(handle, inspect.isroutine)
        + inspect.getmembers(handle, inspect.isdatadescriptor)
        if not name.startswith("_")
    }
    plain = {name for name in public if not (name[0] == "a" and name[1:] in public)}
    assert {name for name in plain if f"a{name}" not in public} <= {
        "user",
        "has_memory_model",
        "conversation",
        "new_conversation",
        "turn",
    }


def test_an_async_model_runs_on_the_callers_loop_and_turns_overlap(open_keeper):
    async def main():
        everyone = asyncio.Barrier(40)

        async def model(messages):
            await everyone.wait()
            return f"Echo {messages[-1]['content']}"

        async with open_keeper(model=model) as keeper:
            sends = [keeper.user(f"u{number}").conversation("c").asend(str(number)) for number in range(40)]
            return await asyncio.wait_for(asyncio.gather(*sends), 30)

    assert [reply.text for reply in asyncio.run(main())] == [f"Echo {number}" for number in range(40)]


def test_async_turns_wait_for_each_other_without_deadlock(chat):
    async def converse(number):
        async def effect(key):
            return number

        async with chat.turn(f"Question {number}") as turn:
            await turn.aadd([tool_call("step"), result(str(await turn.aonce("step", effect)))])
            await turn.acommit(f"Answer {number}")

    async def main():
        await asyncio.gather(*map(converse, range(16)))
        with pytest.raises(TurnNotCommitted):
            async with chat.turn("Unanswered"):
                pass

    asyncio.run(main())
    said = texts(chat)
    assert all(said[at + 2] == said[at].split()[1] == said[at + 3].split()[1] for at in range(0, 64, 4))


def test_an_async_generator_streams(open_keeper):
    async def model(messages):
        for piece in ("One ", "two"):
            await asyncio.sleep(0)
            yield piece

    async def main():
        chat = open_keeper(model=model).user("ada").conversation("c")
        stream = chat.astream("Go")
        pieces = [piece async for piece in stream]
        rest = [piece async for piece in chat.aresume(stream.id, offset=4)]
        return pieces, rest, stream.reply.text, (await chat.astream("Again").areply()).text

    assert asyncio.run(main()) == (["One ", "two"], ["two"], "One two", "One two")


def test_a_task_cancelled_while_it_waits_does_not_hold_the_conversation(chat):
    async def enter():
        async with chat.turn("Abandoned"):
            pytest.fail("The task was cancelled before its turn began.")

    async def main():
        async with chat.turn("First") as turn:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(enter(), 0.2)
            await turn.acommit("Done")
        await chat.aappend([user("Later")])
        return await chat.asend("Last", wait=5)

    assert asyncio.run(main()).text == "Reply 1"


def test_closing_on_the_loop_that_a_model_needs_is_an_error_and_no_deadlock(open_keeper):
    async def model(messages):
        await asyncio.sleep(0.2)
        return "Done"

    async def main():
        keeper = open_keeper(model=model)
        stream = await keeper.user("ada").conversation("c").astream("Go")
        with pytest.raises(InvalidInput, match="aclose"):
            keeper.close()
        return await stream.areply()

    assert asyncio.run(main()).text == "Done"
