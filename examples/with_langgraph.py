"""A LangGraph graph inside a turn. Turnkeeper holds the history, so the graph needs no checkpointer."""

from langchain_core.messages import convert_to_openai_messages
from langgraph.graph import START, MessagesState, StateGraph
from openai import OpenAI

from turnkeeper import Keeper


def respond(state: MessagesState):
    answer = OpenAI().chat.completions.create(model="NAME", messages=convert_to_openai_messages(state["messages"]))
    return {"messages": [{"role": "assistant", "content": answer.choices[0].message.content}]}


graph = StateGraph(MessagesState).add_node(respond).add_edge(START, "respond").compile()


def ask(chat, text, key):
    with chat.turn(text, idempotency_key=key) as turn:
        if turn.reply is None:
            messages = graph.invoke({"messages": turn.messages})["messages"]
            *steps, last = convert_to_openai_messages(messages[len(turn.messages) :])
            turn.add(steps)
            turn.commit(last)
        return turn.reply.text


with Keeper("chat.db") as keeper:
    ada = keeper.user("ada")
    print(ask(ada.conversation("monday"), "I am allergic to kiwi.", "request-1"))
    print(ask(ada.conversation("friday"), "Suggest a dessert.", "request-2"))
