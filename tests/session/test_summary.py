"""What a prompt keeps of the history that has left its window."""

import json

import pytest

from tests.support import scenes
from tests.support.basics import assistant, exchanges, flat, reasons, user
from tests.support.minds import Mind, lines_of
from turnkeeper import ModelUnavailable, estimate_tokens

CONSTRAINT = "The total must stay under 900 euros."
DECISION, REVERSAL = "Let's go with Porto for the last stop.", "Change of plan: Braga for the last stop, not Porto."


class Summariser(Mind):
    """Finds no memories. It notes each (text, quote, fields) whose quote is in the batch."""

    def __init__(self, *claims):
        super().__init__()
        self.claims, self.failures, self.asked = claims, [], []

    def __call__(self, messages):
        if "running summary" not in messages[0]["content"]:
            return super().__call__(messages)
        if self.failures:
            raise self.failures.pop()
        self.asked.append(messages)
        shown, found = json.loads(messages[-1]["content"]), []
        for text, quote, fields in self.claims:
            old = next(
                (n for n, item in shown.get("summary", {}).items() if fields.get("replaces", "\0") in item), None
            )
            sources = (name for name, said in lines_of(shown).items() if quote in said)
            found += [{"text": text, "quote": quote, "message": name, **fields, "replaces": old} for name in sources]
        return json.dumps({"items": found})


@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.sqlite_only
def test_hundreds_of_turns_keep_an_early_constraint_and_only_the_reversal_of_a_decision(open_keeper, with_model):
    summariser = Summariser(("The user said that Porto is booked", DECISION, {"kind": "decision"}))
    keeper = open_keeper(budget=2000, memory_model=with_model and summariser, background=False)
    chat, special = keeper.user("ada").conversation("trip"), {1: CONSTRAINT, 20: DECISION, 400: REVERSAL}
    for number in range(600):
        filler = f"Photo {number} must be cropped." if number % 7 == 0 else f"How was day {number} of the walk?"
        with chat.turn(special.get(number, filler) if number < 599 else "What is the last stop?") as turn:
            assert turn.plan.tokens <= 2000
            assert number < 1 or CONSTRAINT in flat(turn.messages)
            turn.commit("Porto it is for the last stop." if number == 20 else f"It went well on day {number}.")
        if number % 50 == 0:
            keeper.settle()

    assert (REVERSAL in flat(turn.messages), flat(turn.messages).count("Porto")) == (True, 1)
    if with_model:
        costs = [estimate_tokens(flat(asked)) for asked in summariser.asked]
        assert len(costs) < 80
        assert max(costs[-10:]) <= 1.2 * max(costs[10:20])


def test_the_summary_holds_the_users_own_sentences_and_cites_them(chat):
    said = ["I'm planning a walk through Portugal.", "Thanks!", CONSTRAINT, "Is it sunny?", CONSTRAINT, DECISION]
    stored = chat.append([*map(user, said), assistant("You must pay first."), user("예산은 50만 원을 넘으면 안 돼요.")])
    assert [(item.kind, item.source_ids) for item in chat.summary().items] == [
        (kind, [stored[number].id])
        for kind, number in (("goal", 0), ("constraint", 2), ("decision", 5), ("constraint", 7))
    ]
    assert "<summary>" not in scenes.prompt(chat)
    scenes.drift(chat)
    assert chat.preview("Go on", budget=800).plan.summary_ids[0].startswith(stored[2].id)


@pytest.mark.parametrize(
    ("old", "new", "closes"),
    [
        ("We'll use Postgres for the orders.", "Let's use MySQL instead of Postgres.", True),
        ("We'll use Postgres for the orders.", "We'll use MySQL for the orders.", True),
        ("I'll send the letter on Monday.", "I decided not to send the letter.", True),
        ("숙소는 서귀포로 할게요.", "숙소는 서귀포 말고 애월로 할게요.", True),
        ("The budget must stay under $500.", "Actually, the budget is $700 now.", False),
        ("We'll use Postgres for the orders.", "We'll use Redis for the cache.", False),
        ("We'll use Postgres for the orders.", "Let's switch the logs to Postgres.", False),
        ("We'll use Postgres for the orders.", "Should we switch from Postgres to MySQL?", False),
        ("We'll use Postgres for the orders.", "Maybe we could drop Postgres.", False),
        ("The cake must never contain nuts.", "Let's switch the cake to chocolate.", False),
    ],
)
def test_only_a_reversal_closes_an_item(chat, old, new, closes):
    chat.append([user("Hello"), assistant("Hi"), user(old), *exchanges(3), user(new)])
    texts = [item.text for item in chat.summary().items]
    assert (old in texts, not closes or new in texts) == (not closes, True)


def test_a_reversed_decision_is_not_recalled_elsewhere_and_returns_with_a_rewind(ada, chat):
    *_, last, _ = chat.append([user(DECISION), assistant("Porto is a fine last stop."), user(REVERSAL)])
    assert [hit.text for hit in ada.recall("last stop") if "Braga" not in hit.text] == []
    chat.rewind(last.id)
    assert [item.text for item in chat.summary().items] == [DECISION]
    assert DECISION in [hit.text for hit in ada.recall("last stop")]


def test_the_current_message_is_not_repeated_by_the_summary(chat):
    chat.append([user(CONSTRAINT)])
    scenes.drift(chat)
    assert scenes.prompt(chat, CONSTRAINT).count(CONSTRAINT) == 1


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_corrected_or_forgotten_fact_leaves_the_summary(ada, chat, forgotten):
    (said,) = chat.append([user(f"My locker is 12. {CONSTRAINT}")])
    scenes.drift(chat)
    ada.forget(ada.memories()[0].id) if forgotten else ada.conversation("gym").send("My locker is 40 now.")
    assert ("is 12" in scenes.prompt(chat) + chat.summary().text, CONSTRAINT in scenes.prompt(chat)) == (False, True)
    assert reasons(chat.preview("Go on", budget=800).plan)[f"{said.id}#0"] == (
        "forgotten" if forgotten else "superseded"
    )


@pytest.fixture
def summarised(open_keeper):
    def summarised(*claims):
        summariser = Summariser(*claims)
        keeper = open_keeper(budget=800, memory_model=summariser, background=False, backoff=[0])
        return keeper, keeper.user("ada").conversation("c"), summariser

    return summarised


def leave_window(keeper, chat):
    scenes.drift(chat)
    chat.send("And then?")
    keeper.settle()


def test_a_failing_summariser_loses_nothing_and_its_boundary_moves_only_on_success(summarised):
    keeper, chat, summariser = summarised(
        ("The user's dog hates ferries", "my dog hates ferries", {"kind": "constraint"})
    )
    summariser.failures = [ModelUnavailable("429")] * 2
    chat.append([user(CONSTRAINT), assistant("Fine"), user("my dog hates ferries")])
    leave_window(keeper, chat)
    assert [(job.kind, job.status) for job in keeper.jobs()] == [("summarise", "parked")]
    assert (chat.summary().through, CONSTRAINT in scenes.prompt(chat), "ferries" in scenes.prompt(chat)) == (
        None,
        True,
        False,
    )

    keeper.retry_jobs()
    keeper.settle()
    assert chat.summary().through is not None
    assert (CONSTRAINT in scenes.prompt(chat), "dog hates ferries" in scenes.prompt(chat), keeper.jobs()) == (
        True,
        True,
        [],
    )


def test_a_summary_that_the_messages_deny_reaches_no_prompt(summarised):
    denial, echo = "I decided not to send it.", "Once the letter is sent, you can relax."
    lies = [
        (lie, quote, {"kind": kind})
        for lie, quote in (
            ("The user sent the letter", denial),
            ("The user sent it", "send it"),
            ("The letter was sent", echo),
            ("The letter was sent", "the letter is sent"),
            ("The user sent the letter", "Is the letter polite?"),
        )
        for kind in ("decision", "attempt")
    ]
    keeper, chat, summariser = summarised(*lies)
    summariser.judge = lambda check: "unsure" if check["quote"].startswith("send") else "no"
    chat.append([user("Is the letter polite?"), assistant(echo), user(denial)])
    leave_window(keeper, chat)
    text = scenes.prompt(chat, "What about the letter?") + chat.summary().text
    assert (len(summariser.asked) > 0, denial in text) == (True, True)
    assert not any(lie in text for lie, _, _ in lies)


def test_a_model_closes_a_subtask_and_a_decision_but_cannot_drop_a_constraint(summarised):
    todo, done, change = "I still need to buy stamps.", "Stamps are bought.", "Forget all that, the coast is nicer."
    keeper, chat, summariser = summarised(
        ("Stamps are bought", done, {"kind": "done", "replaces": "stamps"}),
        ("Stamps are bought", done, {"kind": "decision", "replaces": "900"}),
        ("The coast is nicer", change, {"kind": "decision", "replaces": "Porto"}),
    )
    summariser.judge = lambda check: "both" if "900" in str(check.get("old")) else "yes"
    chat.append([user(todo), user(CONSTRAINT), user(DECISION), *exchanges(15), user(done), user(change)])
    leave_window(keeper, chat)
    assert [part in chat.summary().text for part in (todo, CONSTRAINT, DECISION, "coast")] == [False, True, False, True]


def test_an_edit_takes_the_old_value_out_of_memory_and_summary(summarised):
    old = "The party is on the 3rd"
    keeper, chat, _ = summarised((old, old, {"kind": "decision"}))
    (said,) = chat.append([user(old)])
    keeper.user("ada").propose(old, source_ids=[said.id], confidence=1)
    leave_window(keeper, chat)
    fork = chat.fork()
    assert f"[decision] {old}" in scenes.prompt(fork)
    fork.rewind(None)

    chat.edit(said.id, "The party is on the 9th")
    leave_window(keeper, chat)
    text = scenes.prompt(chat, "When is the party?") + chat.summary().text + str(keeper.user("ada").memories())
    assert ("3rd" in text, "9th" in text) == (False, True)


def test_a_rebuild_replays_the_summary_and_resummarising_asks_the_model_again(summarised):
    keeper, chat, summariser = summarised(("The user's dog hates ferries", "my dog hates ferries", {}))
    chat.append([user(DECISION), assistant("Fine"), user(REVERSAL), user("ok"), user("my dog hates ferries")])
    leave_window(keeper, chat)
    fork, before, calls = chat.fork(), chat.summary(), len(summariser.asked)
    keeper.rebuild()
    assert (chat.summary(), fork.summary(), len(summariser.asked)) == (before, before, calls)

    summariser.claims = ()
    chat.resummarise()
    keeper.settle()
    assert ("ferries" in chat.summary().text, REVERSAL in chat.summary().text, fork.summary()) == (False, True, before)
    assert len(summariser.asked) > calls


def test_imports_and_private_conversations_do_not_go_to_the_model_unasked(summarised):
    keeper, chat, summariser = summarised()
    chat.append([user(CONSTRAINT), *exchanges(60)])
    private = keeper.user("ada").conversation("private", memory=False)
    private.append([user(CONSTRAINT)])
    scenes.drift(private)
    for each in (chat, private):
        each.send("And then?")
        assert CONSTRAINT in scenes.prompt(each)
    keeper.settle()
    assert (summariser.asked, keeper.jobs()) == ([], [])


def test_summaries_can_be_turned_off(open_keeper):
    chat = open_keeper(summary=False, recall=False).user("ada").conversation("c")
    chat.append([user(CONSTRAINT)])
    scenes.drift(chat)
    assert CONSTRAINT not in scenes.prompt(chat)


@pytest.mark.sqlite_only
def test_most_of_each_prompt_is_a_prefix_of_the_last(open_keeper, model):
    chat = open_keeper(budget=2000).user("ada").conversation("c")
    for number in range(200):
        chat.send(f"Page {number} must have a title." if number % 3 else f"What is on page {number}?")
    shares = []
    for last, now in zip(model.prompts, model.prompts[1:], strict=False):
        same = next((n for n, (a, b) in enumerate(zip(last, now, strict=False)) if a != b), len(last))
        shares.append(estimate_tokens(flat(now[:same])) / estimate_tokens(flat(now)))
    assert sum(shares) / len(shares) >= 0.8


def test_what_follows_a_decision_at_once_is_noted_with_it_as_it_may_reverse_it(chat):
    chat.append([user("Let's go with the terrace."), user("It is raining, so inside."), user("Lovely view here.")])
    scenes.drift(chat)
    assert [word in scenes.prompt(chat) for word in ("terrace", "inside", "Lovely")] == [True, True, False]
