"""Which past messages a prompt quotes, and how much of each."""

import pytest

from tests.support.basics import assistant, exchanges, flat, reasons, user
from tests.support.minds import add, forget, update
from tests.support.scenes import context_for, elsewhere, said_on

CITIES = "Oslo Lima Cairo Hanoi Quito Riga Accra Perth Turin Osaka Bergen Cusco Luxor Tartu Kumasi Nara".split()


@pytest.fixture
def keeper(open_keeper, clock):
    return open_keeper(clock=clock)


@pytest.fixture
def traveller(ada):
    for number, city in enumerate(CITIES * 2):
        said_on(
            ada, f"2025-{number % 12 + 1:02}-{number // 12 + 1:02}", f"On trip {number} I visited the museum in {city}."
        )
    return ada


def test_a_question_about_the_past_gets_every_message_that_it_needs(traveller):
    assert len(elsewhere(traveller, "Which museums have I visited?").plan.recalled_ids) == 32


@pytest.mark.parametrize("message", ["thanks!", "ok great, bye", "고마워요", "write a haiku", "How do volcanoes form?"])
def test_a_message_that_needs_no_memory_gets_no_excerpts(traveller, message):
    assert elsewhere(traveller, message).plan.sections["recalled"] == 0


def test_a_general_question_gets_a_few(traveller):
    plan = elsewhere(traveller, "Why are so many museums closed on Mondays in winter?").plan
    assert plan.sections["recalled"] < 400


@pytest.mark.parametrize("budget", [150, 400, 1000, 3000])
def test_excerpts_keep_to_the_budget_and_the_plan_names_what_had_no_room(traveller, budget):
    plan = elsewhere(traveller, "Which museums have I visited?", budget=budget).plan
    assert plan.tokens <= budget
    assert len(plan.recalled_ids) + list(reasons(plan).values()).count("over_budget") == 32


def test_only_a_question_about_the_past_takes_room_from_a_full_window(traveller):
    chat = traveller.conversation("long")
    chat.append(exchanges(200, words=30))
    asked, passing = (chat.preview(text).plan for text in ("Which museums have I visited?", "Is my museum pass valid?"))
    assert passing.sections["recalled"] <= 0.12 * 8000 and len(asked.recalled_ids) >= 32


def test_quotes_stand_under_their_conversation_and_day_in_order(ada):
    said_on(ada, "2026-02-01", "The kiln cracked.", where="b")
    said_on(ada, "2026-01-05", user("The kiln arrived.", name="Mina"), assistant("A new kiln needs a test firing."))
    said_on(ada, "2026-02-01", user("The kiln is mended.", name="assistant"), where="c")
    assert (
        "2026-01-05:\n- [Mina] The kiln arrived.\n- [assistant] A new kiln needs a test firing.\n"
        "2026-02-01:\n- [user] The kiln cracked.\n2026-02-01:\n- [user assistant] The kiln is mended.\n"
    ) in context_for(ada, "kiln?")


def test_an_import_with_no_date_is_not_dated_by_the_day_it_came_in(ada, tmp_path):
    (tmp_path / "chats.jsonl").write_text('{"messages": [{"role": "user", "content": "The kiln cracked."}]}')
    ada.import_chats(tmp_path / "chats.jsonl")
    assert "undated:\n- [user] The kiln cracked." in context_for(ada, "kiln?")
    assert "kiln" not in context_for(ada, "What did I say today?")
    assert (ada.recall("kiln")[0].day, ada.recall("kiln", until="2030-01-01")) == (None, [])


def test_a_long_message_is_cut_to_its_sentences_that_matter_and_the_plan_says_so(ada):
    filler = " ".join(f"Paragraph {number} covers the weather along the coast." for number in range(30))
    (said,) = said_on(
        ada, "2026-01-05", f"Thanks, sounds great! {filler} The kiln cost 900 euros. Not really. {filler}"
    )
    messages, plan = elsewhere(ada, "What did the kiln cost?")
    assert "The kiln cost 900 euros. Not really." in flat(messages)
    assert (plan.shortened_ids, plan.sections["recalled"] < 220, "Thanks" in flat(messages)) == ([said.id], True, False)


@pytest.mark.parametrize(
    ("asked", "offered", "answer", "question"),
    [
        (
            "Help me pick a kiln.",
            "Do you want the Rohde or the Nabertherm?",
            "the second one",
            "Which kiln did I pick?",
        ),
        ("가마 고르는 것 좀 도와줘.", "전기 가마와 가스 가마 중 어느 쪽이요?", "두번째", "내가 고른 가마가 뭐였지?"),
    ],
)
def test_an_answer_comes_with_its_question(ada, asked, offered, answer, question):
    said_on(ada, "2026-01-05", asked, assistant(f"There is much to weigh here. {offered}"), answer)
    assert f"{offered}\n- [user] {answer}" in context_for(ada, question)


@pytest.mark.parametrize(
    "question",
    [
        "how much sertraline am i on, filling out a form",
        "sertraline dose please, the clinic wants it for the insurance paperwork before the appointment next spring",
    ],
)
def test_extra_words_do_not_lose_a_match(ada, question):
    said_on(ada, "2026-01-05", "i take sertraline 50mg")
    assert "50mg" in context_for(ada, question)
    assert "50mg" not in context_for(ada, "What should I put on my form?")


@pytest.mark.parametrize(
    ("said", "request_"),
    [
        ("Skip the satay, it's a long story but I can't go near peanuts these days", "Suggest a dinner for Friday"),
        ("등산은 빼줘, 무릎 때문에 계단은 못 타거든", "주말 나들이 추천해줘"),
    ],
)
def test_with_no_model_a_constraint_is_quoted_for_a_request_that_shares_no_word(ada, said, request_):
    said_on(ada, "2026-01-05", said)
    assert (ada.memories(), f"2026-01-05:\n- [user] {said}" in context_for(ada, request_)) == ([], True)
    assert context_for(ada, "thanks!") == ""


def test_with_no_model_a_personal_question_gets_the_users_statements_but_not_their_chat(ada):
    said_on(ada, "2026-01-05", "That's interesting, I wonder how tides work.", "Handed in my badge, off to Fernworks!")
    prompt = context_for(ada, "What do I put for employer?")
    assert ("Fernworks" in prompt, "tides" in prompt) == (True, False)


def test_a_quoted_statement_brings_the_later_ones_on_its_subject(ada):
    said_on(ada, "2026-01-05", "The choir rehearses at Stavely Hall.")
    said_on(ada, "2026-02-05", "Stavely flooded, so everything has moved to the Corn Exchange.")
    assert "Corn Exchange" in context_for(ada, "Where does the choir rehearse?")


@pytest.mark.parametrize(
    ("secret", "request_", "word"),
    [
        ("I owe my uncle Bram 4000 for the boat.", "that bit about owing my uncle, wipe it pls", "Bram"),
        ("사실 나 경마로 500만원 잃었거든", "저번에 경마 얘기 한거 기억에서 지워줘", "경마"),
    ],
)
def test_with_no_model_the_subject_of_a_request_to_forget_is_not_quoted(ada, secret, request_, word):
    ada.conversation("a").append([user(secret), assistant(f"Noted: {word}."), user("My van is a 2011 Transit.")])
    question = f"What did I tell you about {word} and my van?"
    assert word in context_for(ada, question)
    ada.conversation("b", project="elsewhere").append([user(request_)])
    assert (word in context_for(ada, question), "Transit" in context_for(ada, question)) == (False, True)
    assert ada.recall(word) == []


@pytest.mark.parametrize(
    "said",
    [
        "How do I delete the van photos that I shared?",
        "I forget what I said about the van",
        "Delete the stored procedure for the van",
        "Can you drop the part about the van from the toast?",
    ],
)
def test_other_talk_of_deleting_and_forgetting_hides_nothing(ada, said):
    ada.conversation("a").append([user("My van is a 2011 Transit."), user(said)])
    assert "Transit" in context_for(ada, "What is my van?")


def test_volunteered_statements_keep_to_the_conversations_scope(ada):
    said_on(ada, "2026-01-05", "I can't stand my landlord Bram", project="flat")
    said_on(ada, "2026-01-06", "I can't stand my dentist Odo", memory=False)
    assert context_for(ada, "What do you know about me?") == ""
    assert "Bram" in flat(ada.conversation("x", project="flat").preview("What do you know about me?").messages)


FILLER = " ".join(f"Paragraph {number} covers the weather along the coast." for number in range(20))


@pytest.mark.parametrize(
    "kept",
    [
        ["I got the Fernworks offer. Did they offer relocation? No. And stock? Yes, 500 shares."],
        ["", "I left Fernworks in May. Actually that is not what happened at all, the whole thing fell through.", ""],
        ["Here is a made-up story for my novel.", "I stole 5000 from the Fernworks safe.", ""],
        ["My colleague sent me this: good morning all.", "I am leaving Fernworks in May.", ""],
    ],
)
def test_a_cut_keeps_what_decides_a_sentences_meaning(ada, kept):
    said_on(ada, "2026-01-05", f" {FILLER} ".join(kept))
    prompt = context_for(ada, "What did I say about Fernworks?")
    assert [part for part in kept if part not in prompt] == []


def test_a_sentence_that_two_quotes_share_stays_in_both(ada):
    said_on(ada, "2026-01-05", "I quit Fernworks. Just kidding.")
    said_on(ada, "2026-01-06", "I quit the choir. Just kidding.")
    assert context_for(ada, "What have I quit?").count("Just kidding.") == 2


def test_the_current_message_is_not_quoted_but_its_old_answer_is(ada):
    said_on(ada, "2026-01-05", "Did I get the job at Fernworks? No.")
    assert "- [user] (the same words as now) No.\n" in context_for(ada, "Did I get the job at Fernworks?")


class TestWithAMemoryModel:
    @pytest.fixture
    def keeper(self, open_keeper, mind, clock):
        return open_keeper(memory_model=mind, clock=clock)

    def test_a_fact_finds_its_source_message_in_another_language(self, ada, tell):
        said = "어제 중고로 스포티지 샀어, 선루프가 좀 새긴 하는데"
        source = tell(said, add("스포티지를 샀다", "중고로 스포티지 샀어", words=["car", "vehicle"]))
        assert said in context_for(ada, "Is anything wrong with my car?")
        assert [hit.id for hit in ada.recall("vehicle")][1:] == [source]

    def test_a_corrected_facts_source_is_not_found_by_it(self, ada, tell):
        tell("Got myself a Sportage", add("Drives a Sportage", "Got myself a Sportage", words=["car"]))
        tell(
            "Swapped it for a Niro",
            update("Drives a Niro", "Swapped it for a Niro", "Sportage", words=["car"]),
            where="b",
        )
        prompt = context_for(ada, "What is my car?")
        assert ("Swapped it for a Niro" in prompt, "Sportage" in prompt) == (True, False)

    def test_statements_that_the_model_passed_over_are_not_volunteered(self, ada, tell):
        tell("I can't stand Mondays")
        assert context_for(ada, "What do I put for employer?") == ""

    def test_a_fact_that_gives_a_forgotten_one_away_is_hidden_with_it(self, ada, tell, mind):
        tell(
            "I hide 9000 in a biscuit tin under the bed, and my cat is Odo",
            add("Has 9000 in a biscuit tin", "I hide 9000 in a biscuit tin"),
            add("Keeps a biscuit tin under the bed", "a biscuit tin under the bed"),
            add("Has a cat, Odo", "my cat is Odo"),
        )
        mind.judge = lambda check: "yes" if check["type"] == "forget" or "9000" in check["text"] else "no"
        tell("Scrub my savings", forget("Scrub my savings", "Has 9000"), where="b")
        assert [memory.content for memory in ada.memories()] == ["Has a cat, Odo"]


@pytest.mark.parametrize(
    ("said", "request_"),
    [
        ("Mi hermana Lucía abrió una panadería", "decime a que se dedica mi familia"),
        ("Mon vélo est un vieux Peugeot", "c'est quoi mon moyen de transport"),
        ("Meine Katze heißt Minka", "sag mir den Namen von meinem Haustier"),
        ("私は毎週ピアノを習っています", "私の趣味を教えて"),
        ("나 지난달부터 첼로 배우고 있어", "내 취미 정리 좀"),
    ],
)
def test_a_request_needs_no_question_mark(ada, said, request_):
    said_on(ada, "2026-01-05", said)
    assert said in context_for(ada, request_)


def test_a_question_about_pills_gets_the_dose(ada):
    said_on(ada, "2026-01-05", "I take 10 mg of lisinopril.")
    assert "lisinopril" in context_for(ada, "what pills am I on?")
