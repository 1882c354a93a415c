"""The five promises, as seeded properties. `python scripts/break_invariants.py` shows that each can fail."""

import itertools
import json
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.basics import TOKENIZERS, assistant, calls, count_of, flat, real_tokens, result, user
from tests.support.minds import Mind, add, answer, update
from turnkeeper import BudgetExceeded, Keeper, TurnOvertaken
from turnkeeper.testing import FakeClock, prompt_problems

CODE = "```python\ndef total(rows):\n\treturn sum(r['n'] for r in rows)  # }{\n```"
AWKWARD = [
    "ok",
    "",
    "\n",
    "👩‍👩‍👧‍👦🌿" * 9,
    "고사리에 물을 줬어요. " * 12,
    CODE,
    "my fern again",
    "long fern story. " * 900,
]

words = st.sampled_from(AWKWARD) | st.text(max_size=40)
tool_groups = st.lists(st.sampled_from(["", '{"rows": [1, 2]}', "huge result " * 3000]), min_size=1, max_size=3).map(
    lambda outputs: [calls(*"abc"[: len(outputs)]), *map(result, outputs, "abc", strict=False)]
)
stretches = st.one_of(
    words.map(lambda text: [user(text)]),
    words.map(lambda text: [assistant(text)]),
    tool_groups,
    tool_groups.map(lambda group: group[:-1]),
    st.integers(1, 80).map(lambda count: [user("k"), assistant("k")] * count),
)
histories = st.lists(stretches, max_size=10).map(lambda parts: [message for part in parts for message in part])
budgets = st.integers(1, 200) | st.integers(200, 4000)
windows = st.sampled_from(["contiguous", "skip", 2])
names = (f"user{number}" for number in itertools.count())


@pytest.fixture
def keepers(open_keeper, model):
    """The clock is frozen, so every message has the same timestamp."""
    return {window: open_keeper(window=window, clock=FakeClock()) for window in ("contiguous", "skip", 2)}


@given(
    histories,
    budgets,
    windows,
    st.sampled_from(["plain", "saved first", "failed", "failed with key", "asked elsewhere"]),
)
@example([], 100, "contiguous", "plain")
@example([], 2000, "contiguous", "asked elsewhere")
def test_the_current_message_is_in_the_prompt_exactly_once(keepers, model, history, budget, window, before):
    ada = keepers[window].user(next(names))
    chat, text = ada.conversation("c"), "Does my fern need 물 today? 🌿"
    key = "k" if before == "failed with key" else None
    chat.append(history)
    if before == "saved first":
        chat.append([user(text)])
    elif before == "asked elsewhere":
        ada.conversation("other").append([user(text), assistant("Yes")])
    elif before != "plain":
        with suppress(TimeoutError), chat.turn(text, idempotency_key=key):
            raise TimeoutError
    try:
        plan = chat.send(text, budget=budget, idempotency_key=key).plan
    except BudgetExceeded:
        assert budget < 30
        return
    assert (flat(model.prompts[-1]).count(text), model.prompts[-1][-1]) == (1, user(text))
    assert len(plan.current_ids) == 1
    assert plan.current_ids[0] not in plan.history_ids + plan.recalled_ids


FACTS = {"fern": "My fern is called {}.", "locker": "My locker code is {}.", "고양이": "우리 고양이 이름은 {}입니다."}
changes = st.tuples(st.sampled_from(list(FACTS)), st.sampled_from(["remember", "propose", "late"]), st.integers(0, 1))


@given(st.lists(changes, min_size=2, max_size=7), budgets.map(lambda budget: budget + 40))
def test_a_correction_removes_what_it_corrects(keepers, script, budget):
    ada = keepers["contiguous"].user(next(names))
    values, late = {key: [] for key in FACTS}, []
    for number, (key, how, where) in enumerate(script):
        values[key].append(value := f"Zq{number}x")
        fact = FACTS[key].format(value)
        said, _ = ada.conversation(f"c{where}").append([user(fact), assistant(f"{value}, how nice!")])
        if how == "remember":
            ada.remember(fact, key=key)
        else:
            late.append({"content": fact, "key": key, "source_ids": [said.id], "confidence": 1})
            if how == "propose":
                ada.propose(**late.pop())
    for proposal in reversed(late):
        ada.propose(**proposal)

    for key, (*old, new) in ((key, stated) for key, stated in values.items() if stated):
        question = FACTS[key].format("what") + " How nice?"
        fresh = flat(ada.conversation("fresh").preview(question, budget=budget).messages)
        found = flat([hit.text for hit in ada.recall(" ".join([question, *old]))])
        assert not any(value in fresh + found for value in old)
        assert new in flat(ada.conversation("fresh").preview(question).messages)
        same_window = flat(ada.conversation("c0").preview("Go on", budget=budget).messages)
        assert new in same_window or not any(value in same_window for value in old)


@pytest.fixture
def minded(open_keeper):
    mind = Mind()
    return open_keeper(memory_model=mind, background=False, backoff=(), clock=FakeClock()), mind


corrections_with_no_key = st.tuples(
    st.sampled_from(["model", "rule", "edit", "propose"]), st.integers(0, 1), st.booleans()
)


@settings(max_examples=25)
@given(st.sampled_from(["model", "rule", "hand"]), st.lists(corrections_with_no_key, min_size=1, max_size=4), budgets)
def test_a_correction_removes_a_fact_that_has_no_key(minded, start, script, budget):
    keeper, mind = minded
    ada, values = keeper.user(next(names)), [f"Zq{number}x" for number in range(len(script) + 1)]

    def say(where, text, value, *operations, read=True):
        mind.replies = [answer(*operations)]
        said, _ = ada.conversation(f"c{where}").append([user(text), assistant(f"{value}, how nice!")])
        if read or operations:
            keeper.settle()
        return said.id

    if start == "hand":
        ada.remember(f"My fern is called {values[0]}")
    elif start == "rule":
        say(0, f"My fern is called {values[0]}.", values[0])
    else:
        say(0, f"{values[0]} needs water", values[0], add(f"The user's fern is called {values[0]}", "needs water"))
    for (how, where, read), old, new in zip(script, values, values[1:], strict=False):
        fact = f"The user's fern is called {new}"
        if how == "model":
            keeper.settle()
            say(where, f"answers to {new} these days", new, update(fact, f"answers to {new}", f"called {old}"))
        elif how == "rule":
            say(where, f"My fern is called {new} now.", new, read=read)
        elif how == "edit":
            ada.edit(ada.memories()[0].id, fact)
        else:
            source = say(where, f"we went with {new}", new, read=read)
            ada.propose(fact, source_ids=[source], confidence=1, replaces=ada.memories()[0].id)

    *old, new = values
    question = "What is my fern called? Does it need water? How nice?"
    fresh = flat(ada.conversation("fresh").preview(question).messages)
    found = flat([hit.text for hit in ada.recall(" ".join([question, *old]))])
    assert ([value for value in old if value in fresh + found], new in fresh, len(ada.memories())) == ([], True, 1)
    same_window = flat(ada.conversation("c0").preview("Go on", budget=budget + 40).messages)
    assert new in same_window or not any(value in same_window for value in old)
    mind.replies = []
    keeper.settle()


@given(histories, budgets, windows)
@example([], 9, "contiguous")
@example([user("long fern story. " * 900), assistant("ok")], 300, "contiguous")
@pytest.mark.sqlite_only
def test_trimming_is_deterministic_within_budget_and_keeps_the_newest(keepers, history, budget, window):
    history = [{**message, "id": f"m{number}"} for number, message in enumerate(history)]
    previews = []
    # The same log, written in one piece here and in two pieces to another database.
    with Keeper(":memory:", window=window, clock=FakeClock(), background=False) as other:
        for keeper, cut in ((keepers[window], 0), (other, len(history) // 2)):
            chat = keeper.user(next(names)).conversation("c")
            chat.append(history[:cut])
            chat.append(history[cut:])
            try:
                previews += [chat.preview("My fern?", budget=budget) for _ in range(2)]
            except BudgetExceeded:
                assert budget < 15
                return

    messages, plan = previews[0]
    assert previews == [previews[0]] * 4
    assert prompt_problems(messages) == []
    assert max(real_tokens(messages, name) for name in TOKENIZERS) <= budget
    assert plan.tokens <= budget
    if window != "skip":
        unsendable = {left.id for left in plan.excluded if left.reason in ("blank", "orphaned", "duplicate")}
        sendable = [message["id"] for message in history if message["id"] not in unsendable]
        assert plan.history_ids == sendable[len(sendable) - len(plan.history_ids) :]
        assert plan.history_ids or not sendable or budget < 400


attempts = st.tuples(st.sampled_from("abc"), st.sampled_from(["send", "stream", "turn"]), st.booleans(), windows)


@given(st.lists(attempts, min_size=2, max_size=12))
def test_a_retry_never_commits_a_second_reply_or_charge(keepers, model, script):
    name, replies, charges = next(names), {}, []
    for key, how, fails, worker in script:
        chat = keepers[worker].user(name).conversation("c")
        model.replies, calls_before = [TimeoutError()] * fails, len(model.prompts)
        with suppress(TimeoutError, TurnOvertaken):
            if how == "turn":
                with chat.turn(key, idempotency_key=key) as turn:
                    if not turn.reply:
                        turn.once("charge", charges.append)
                    reply = turn.reply or turn.commit(model(turn.messages))
            else:
                reply = getattr(chat, how)(key, idempotency_key=key)
                reply = reply.reply if how == "stream" else reply
            assert (reply.replayed, len(model.prompts) - calls_before) == (key in replies, int(key not in replies))
            assert replies.setdefault(key, (reply.id, reply.text)) == (reply.id, reply.text)

    said = chat.messages()
    assert [(m.id, m.text) for m in said if m.role == "assistant"] == list(replies.values())
    assert sorted(m.text for m in said if m.role == "user") == sorted({key for key, *_ in script})
    assert (count_of(chat, "usage"), len(charges)) == (len(replies), len(set(charges)))


THINGS = ["kayak", "violin", "tractor"]
NOT_SAYING_SO = [
    lambda thing: user(f"I do not own a {thing}."),
    lambda thing: user(f"Should I own a {thing}?"),
    lambda thing: user(f"I wish to own a {thing}."),
    lambda thing: user(f"My uncle owns a {thing}."),
    lambda thing: user(f'Translate this: "I own a {thing} now."'),
    lambda thing: user("Nice weather today 🌿"),
    lambda thing: assistant(f"I own a {thing}."),
    lambda thing: result(f"I own a {thing}."),
]
utterances = st.tuples(st.sampled_from(THINGS), st.none() | st.sampled_from(NOT_SAYING_SO))
claims = st.tuples(
    st.sampled_from(THINGS),
    st.just(set(range(6))) | st.sets(st.integers(0, 6)),
    st.sampled_from([0.3, 0.84, 0.85, 1]),
    st.booleans(),
)


@given(st.lists(utterances, max_size=6), st.lists(claims, min_size=1, max_size=6))
@example([("kayak", None)], [("kayak", {0}, 0.85, True), ("violin", {0}, 1, False)])
@example([("kayak", form) for form in NOT_SAYING_SO], [("kayak", {n}, 1, False) for n in range(len(NOT_SAYING_SO))])
def test_what_nobody_said_is_never_stated_as_fact(keepers, said, proposed):
    ada = keepers["contiguous"].user(next(names))
    messages = [form(thing) if form else user(f"I own a {thing}.") for thing, form in said]
    ada.conversation("c").append([{**message, "id": f"m{number}"} for number, message in enumerate(messages)])
    earned, certain = set(), set()
    for thing, cited, confidence, quoted in proposed:
        sources, quote = [f"m{number}" for number in cited], f"own a {thing}" if quoted else None
        ada.propose(f"The user owns a {thing}", source_ids=sources, confidence=confidence, quote=quote)
        about = [form for number, (its, form) in enumerate(said) if number in cited and its == thing]
        if None in about and confidence >= 0.85:
            earned.add(thing)
            certain.update([thing] if set(about) == {None} else [])

    prompt = flat(ada.conversation("fresh").preview("Who owns a kayak, a violin or a tractor?").messages)
    assert certain <= {thing for thing in THINGS if f"The user owns a {thing}" in prompt} <= earned
    assert {memory.content.split()[-1] for memory in ada.memories()} <= earned


lies = st.tuples(
    st.sampled_from(THINGS), st.sampled_from(["add", "update"]), st.integers(0, 7), st.sampled_from(THINGS)
)


@settings(max_examples=25)
@given(st.lists(utterances, max_size=6), st.lists(lies, min_size=1, max_size=6), st.booleans())
@example(
    [("kayak", None), ("violin", NOT_SAYING_SO[0])],
    [(thing, "add", n, thing) for n, thing in enumerate(THINGS, 2)],
    True,
)
@example([("kayak", NOT_SAYING_SO[6])], [("kayak", "add", 1, "kayak"), ("kayak", "add", 2, "kayak")], False)
def test_what_nobody_said_gets_past_no_honest_verifier_and_no_lying_one_without_a_quote(minded, said, told, honest):
    keeper, mind = minded
    ada = keeper.user(next(names))
    ada.remember("Plays the oboe")
    messages = [user("Hello"), *(form(thing) if form else user(f"I own a {thing}.") for thing, form in said)]
    ada.conversation("c").append([*messages, user("Bye")])

    def judge(check):
        true = check["said"] == f"I own a {check['text'].split()[-1]}."
        return "yes" if not honest else "no" if not true else "both" if "old" in check else "yes"

    made = [
        {"op": op, "text": f"Owns a {thing}", "message": f"m{n}", "quote": f"a {quoted}", "targets": ["f1"]}
        for thing, op, n, quoted in told
    ]
    mind.judge, mind.replies = judge, [json.dumps({"operations": made})]
    keeper.settle()

    cited = {thing: set() for thing in THINGS}
    for thing, _, number, quoted in told:
        source = messages[number - 1] if 0 < number <= len(messages) else assistant("")
        if source["role"] == "user" and f"a {quoted}" in source["content"]:
            cited[thing].add(source["content"])
    earned = {thing for thing, texts in cited.items() if (f"I own a {thing}." in texts if honest else texts)}
    prompt = flat(ada.conversation("fresh").preview("Who owns a kayak, a violin or a tractor?").messages)
    stated = {thing for thing in THINGS if f"Owns a {thing}" in prompt}
    assert (stated == earned and "Plays the oboe" in prompt) if honest else stated <= earned
    assert keeper.jobs() == []
