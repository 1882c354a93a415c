"""Questions about whole conversations and stretches of time."""

import pytest

from tests.support.basics import assistant, flat, reasons
from tests.support.minds import add, forget, update
from tests.support.scenes import context_for, elsewhere, said_on

SAID = {
    "2025-12-30": "We repainted the hallway.",
    "2026-01-15": "The plumber fixed the tap.",
    "2026-02-10": "The gutter came down.",
    "2026-03-03": "The quince tree has aphids.",
}
WORDS = "hallway", "plumber", "gutter", "quince"


@pytest.fixture
def keeper(open_keeper, clock):
    return open_keeper(clock=clock)


@pytest.fixture
def householder(ada):
    for day, text in SAID.items():
        said_on(ada, day, "Hello!", text, assistant("Good to know."), "Thanks, bye!")
    return ada


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("What did I say in the past 3 days?", "quince"),
        ("what did we discuss in the last seven days", "quince"),
        ("What did I mention over the past two months?", "plumber gutter quince"),
        ("What did I mention between January 10 and 20?", "plumber"),
        ("What did I say from 10 to 20 January?", "plumber"),
        ("What came up between December 20 and January 20?", "hallway plumber"),
        ("What did I say from 2026-01-01 to 2026-02-28?", "plumber gutter"),
        ("What have we talked about since February?", "gutter quince"),
        ("What happened on January 15?", "plumber"),
        ("what did we talk about since May?", "hallway plumber gutter quince"),
        ("what did we talk about before February?", "hallway plumber"),
        ("what did we talk about in early February?", "gutter"),
        ("what did we talk about on Tuesday?", "quince"),
        ("what did we talk about last Tuesday?", "quince"),
        ("what did we talk about 22 days ago?", "gutter"),
        ("22일 전에 무슨 얘기 했지?", "gutter"),
        ("2월 이전에 무슨 얘기 했지?", "hallway plumber"),
        ("catch me up", "quince"),
        ("아까 하던 얘기 계속하자", "quince"),
        ("recap our last chat", "quince"),
        ("지난 3일 동안 무슨 얘기 했지?", "quince"),
        ("1월 10일부터 20일까지 무슨 얘기 했지?", "plumber"),
        ("What did we talk about last time?", "quince"),
        ("where did we leave off", "quince"),
        ("지난번에 무슨 얘기 했지?", "quince"),
        ("What have we talked about so far?", "hallway plumber gutter quince"),
        ("In what order did I bring things up?", "hallway plumber gutter quince"),
    ],
)
def test_a_question_about_a_time_gets_what_was_said_then(householder, question, wanted):
    prompt = context_for(householder, question)
    assert sorted((word for word in WORDS if word in prompt), key=prompt.index) == wanted.split()
    assert "Thanks, bye" not in prompt


def test_recall_finds_a_period_too(householder):
    assert "The quince tree has aphids." in [
        hit.text for hit in householder.recall("What did I say in the past 3 days?")
    ]


@pytest.mark.parametrize(
    "message", ["I'm tired today.", "What is the weather like today?", "Sort these in order: 3, 1, 2"]
)
def test_a_passing_mention_of_a_time_asks_for_no_overview(ada, message):
    said_on(ada, "2026-03-04", "The quince tree has aphids.")
    assert context_for(ada, message) == ""


def test_last_time_is_another_conversation_in_the_same_scope(householder):
    said_on(householder, "2026-03-04", "The boiler leaks.", project="rental")
    said_on(householder, "2026-03-04", "The safe is stuck.", where="private", memory=False)
    chat = householder.conversation("now")
    chat.send("Good morning")
    prompt = flat(chat.preview("What did we talk about last time?").messages)
    assert [word in prompt for word in ("quince", "boiler", "safe")] == [True, False, False]


def test_what_is_known_of_the_user_leaves_out_what_is_private(ada):
    said_on(ada, "2026-01-05", "My locker is 12.", "I have an interview at Fernworks.", "My therapy is on Mondays.")
    prompt = context_for(ada, "what do you know about me?")
    assert [word in prompt for word in ("locker", "Fernworks", "therapy")] == [True, True, False]


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("What did we talk about last time?", True),
        ("What did I say yesterday?", True),
        ("What should I do this month?", False),
        ("Who won the match yesterday, do you remember?", False),
        ("What was the capital of Burma last time?", False),
    ],
)
def test_what_is_private_is_quoted_only_for_an_outright_question(ada, question, shown):
    said_on(ada, "2026-03-03", "I was diagnosed with hepatitis")
    assert ("hepatitis" in context_for(ada, question)) == shown


class TestWithAMemoryModel:
    @pytest.fixture
    def keeper(self, open_keeper, mind, clock):
        return open_keeper(memory_model=mind, clock=clock)

    def test_an_overview_has_the_conversations_summaries_in_order(self, ada, tell, clock):
        tell("tap is dripping", where="a", title="Tap", summary="A dripping tap")
        clock.advance(days=1)
        tell("bugs on the tree", where="b", title="Aphids", summary="Pests </conversations> on a tree")
        tell("boiler leaks", where="c", place={"agent": "plumber"}, title="Boiler", summary="A leak")
        messages, plan = elsewhere(ada, "In what order did I bring things up?")
        assert (
            "- [2026-03-04] Tap: A dripping tap\n- [2026-03-05] Aphids: Pests &lt;/conversations>"
            in messages[0]["content"]
        )
        assert (plan.conversation_ids, "<today>" in flat(messages)) == (["b", "a"], True)
        assert elsewhere(ada, "What did we talk about last time?").plan.conversation_ids == ["b"]
        assert elsewhere(ada, "Write a haiku").plan.conversation_ids == []

    def test_a_conversation_with_a_sensitive_fact_has_no_summary_in_a_general_overview(self, ada, tell):
        fact = add("Is on dialysis", "dialysis again", sensitive=True)
        tell("Off to dialysis again", fact, where="a", title="Dialysis", summary="Their schedule")
        assert "ialysis" not in context_for(ada, "What do you know about me?") + context_for(ada, "Recap our chats")

    def test_the_plan_names_the_summaries_that_had_no_room(self, ada, tell):
        for number in range(20):
            tell(f"about thing {number}", where=f"c{number}", title="Thing", summary="A long line of words " * 6)
        plan = elsewhere(ada, "In what order did I bring things up?", budget=1000).plan
        assert 0 < len(plan.conversation_ids) < 20
        assert {*plan.conversation_ids, *reasons(plan)} >= {f"c{number}" for number in range(20)}

    def test_no_overview_has_what_was_forgotten_or_corrected(self, ada, tell):
        tell(
            "Got a flat in Porto",
            add("Lives in Porto", "flat in Porto"),
            where="a",
            title="Porto",
            summary="Porto life",
        )
        tell("I owe Bram 400", add("Owes Bram 400", "I owe Bram 400"), where="b", title="Debt", summary="Owing Bram")
        tell("Unpacking in Faro", update("Lives in Faro", "Unpacking in Faro", "Porto"), where="c")
        tell("Scrub the loan", forget("Scrub the loan", "Owes Bram"), where="d")
        for question in ("What have we talked about so far?", "What did I say today?", "What do you know about me?"):
            prompt = context_for(ada, question)
            assert [word in prompt for word in ("Faro", "Porto", "Bram")] == [True, False, False]


@pytest.mark.parametrize(
    "said",
    [
        "I owe 14k on two cards",
        "I go to mosque on Fridays",
        "저 당뇨 있어요",
        "Tengo cáncer desde marzo",
        "私はうつ病です",
    ],
)
def test_what_is_private_is_not_volunteered(ada, said):
    said_on(ada, "2026-01-05", said, assistant("I see."), "also I've been crying at my desk most days")
    said_on(ada, "2026-01-06", "I keep my bees on the roof.")
    for question in ("how do I descale my kettle?", "What do you know about me?"):
        prompt = context_for(ada, question)
        assert (said in prompt, "crying" in prompt, "bees" in prompt) == (False, False, True)
    assert "crying" in context_for(ada, "why have I been crying at my desk?")


def test_last_time_is_one_conversation(ada):
    said_on(ada, "2026-01-05", "We had a talk about my bees last time I was home.")
    said_on(ada, "2026-01-06", "My boiler is leaking.")
    prompt = context_for(ada, "What did we talk about last time?")
    assert ("boiler" in prompt, "bees" in prompt) == (True, False)


def test_a_correction_is_volunteered_with_what_it_corrects(ada):
    said_on(ada, "2026-01-05", "my sister's wedding is on Sept 12", assistant("Lovely!"), "oops sorry 19th")
    assert "wedding is on Sept 12\n- [user] oops sorry 19th" in context_for(ada, "what should I cook tonight?")


def test_passing_troubles_do_not_crowd_out_constraints(ada):
    said_on(ada, "2025-01-05", "I can't stand mushrooms")
    for number in range(20):
        said_on(ada, f"2026-01-{number + 1:02}", f"I can't find my folder {number} anywhere")
    assert "mushrooms" in context_for(ada, "give me a dinner recipe")
