"""A Pydantic AI agent inside a turn. Its tool calls stay within its run, and its answer is committed."""

from pydantic_ai import Agent, ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart

from turnkeeper import Keeper

agent = Agent("openai-chat:NAME")


def converted(message):
    if message["role"] == "assistant":
        return ModelResponse([TextPart(message["content"])])
    part = SystemPromptPart if message["role"] == "system" else UserPromptPart
    return ModelRequest([part(message["content"])])


def ask(chat, text, key):
    with chat.turn(text, idempotency_key=key) as turn:
        if turn.reply is None:
            *earlier, current = turn.messages
            result = agent.run_sync(current["content"], message_history=list(map(converted, earlier)))
            turn.commit(result.output)
        return turn.reply.text


with Keeper("chat.db") as keeper:
    ada = keeper.user("ada")
    print(ask(ada.conversation("monday"), "I am allergic to kiwi.", "request-1"))
    print(ask(ada.conversation("friday"), "Suggest a dessert.", "request-2"))
