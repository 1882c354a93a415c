"""Short scenes that tests play before they look at the result."""

from tests.support.basics import calls, exchanges, flat, result, user
from turnkeeper.testing import prompt_problems


def live_a_little(ada, name, word):
    """Leaves `word` in every kind of record."""
    chat = ada.conversation(name)
    chat.append([user(f"My fern is called {word}."), calls("call_1"), result(f'{{"id": "{word}77"}}'), *exchanges(80)])
    with chat.turn(f"We must always water {word} first.", idempotency_key=f"{name}-1") as turn:
        turn.once("order", lambda: word)
        turn.update_state(goal=f"repot {word}")
        turn.commit(f"I will water {word}.")
    chat.edit(chat.send(f"{word} is dry").plan.current_ids[0], f"{word} is wet")
    chat.record("approval", note=word)
    chat.handoff(ada.conversation(f"{name}-helper", agent="helper"), issues=[f"{word} needs light"])
    ada.remember(f"Keep {word} short", scope="session", scope_id=name)
    return chat


def bulk_append(keeper, name="ada"):
    return keeper.user(name).conversation("old").append([*exchanges(1500), user("My fern is Juniper.")])[-1].id


def recalled(keeper, name="ada"):
    return keeper.user(name).conversation("new").preview("My fern?").plan.recalled_ids


def elsewhere(person, question, **options):
    return person.conversation("elsewhere").preview(question, **options)


def claim(person, said, content, *, confidence=0.99, **options):
    (source,) = person.conversation("source").append([user(said)])
    return person.propose(content, source_ids=[source.id], confidence=confidence, **options)


def contents(person, status="active"):
    return [memory.content for memory in person.memories(status)]


def say(person, *texts, where="garden", **place):
    for text in texts:
        person.conversation(where, **place).send(text)


def drift(chat, turns=30):
    """Enough to push all that came before out of a small window."""
    for start in range(0, turns, 20):
        chat.append(exchanges(min(20, turns - start), words=20))


def prompt(chat, question="Go on", budget=800):
    messages, plan = chat.preview(question, budget=budget)
    assert (prompt_problems(messages), plan.tokens <= budget) == ([], True)
    return flat(messages)


def said_on(person, day, *messages, where=None, **place):
    """Adds a conversation of that day. A string is the user's message."""
    dated = [{**(user(each) if isinstance(each, str) else each), "at": f"{day}T12:00:00Z"} for each in messages]
    return person.conversation(where or day, **place).append(dated)


def context_for(person, question, **options):
    """All of a new conversation's prompt but the question."""
    return "".join(message["content"] for message in elsewhere(person, question, **options).messages[:-1])
