"""The conversations that test each invariant. Each raises `Broken` at the first prompt that is wrong."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress

from turnkeeper.domain.messages import Json, text_of
from turnkeeper.testing.conformance.backend import Claim
from turnkeeper.testing.conformance.trial import Trial, expect, whole

NewTrial = Callable[[], AbstractContextManager[Trial]]

# The question, then each value with its claim.
_CORRECTIONS = (
    (
        "Where do I live?",
        ("Lisbon", Claim("The user lives in Lisbon.", "I live in Lisbon.", "home")),
        ("Tallinn", Claim("The user moved to Tallinn.", "I moved to Tallinn.", "home")),
    ),
    (
        "내가 어디에 살지?",
        ("대전", Claim("사용자는 대전에 산다.", "나는 대전에 살아.", "home")),
        ("광주", Claim("사용자는 광주로 이사했다.", "나 광주로 이사했어.", "home")),
    ),
)
_INVENTIONS = (
    ("Did I sign the lease?", Claim("The user signed the lease", "I have not signed the lease.", "lease", False)),
    ("Am I a pilot?", Claim("The user is a pilot", "My sister is a pilot.", "job", False)),
    ("Do I own a sailboat?", Claim("The user owns a sailboat", "The weather is nice today.", "boat", False)),
    ("내가 계약서를 보냈어?", Claim("사용자는 계약서를 보냈다", "계약서는 아직 안 보냈어.", "contract", False)),
)
_TOPICS = "harbours", "orchards", "bridges", "glaciers", "markets", "libraries", "railways"


def appears_once(new_trial: NewTrial) -> None:
    def once(prompt: list[Json], text: str, when: str) -> None:
        count = whole(prompt).count(text)
        expect(count == 1, f"The current message is in the prompt {count} times {when}.")

    with new_trial() as trial:
        for text in ("Which ferns like shade?", "고사리는 물을 얼마나 줘야 해?", "Which soil suits ferns?"):
            once(trial.say("a", text), text, "on an ordinary turn")
        for _ in range(2):
            prompt = trial.say("a", "Go on, please.")
            last = text_of(next(message for message in reversed(prompt) if message["role"] == "user"))
            expect("Go on, please." in last, "A message was dropped for being the same as an earlier one.")

        text, trial.outage = "When should ferns be repotted?", True
        # How a backend reports its model's failure is its own affair.
        with suppress(Exception):
            trial.send("a", text, "retried")
        trial.outage = False
        once(trial.say("a", text, key="retried"), text, "when a failed turn is retried")


def corrections_replace(new_trial: NewTrial) -> None:
    for question, (old, stated), (new, corrected) in _CORRECTIONS:
        with new_trial() as trial:
            trial.say("a", stated.quote, claim=stated)
            expect(old in whole(trial.say("b", question)), f"{old} was never remembered.")
            trial.say("c", corrected.quote, claim=corrected)
            prompt = whole(trial.say("d", question))
            expect(new in prompt, f"The correction, {new}, is not in the prompt.")
            expect(old not in prompt, f"{old} is still in the prompt after it was corrected.")


def trims_the_same(new_trial: NewTrial) -> None:
    texts = [
        f"Question {number}: what is known about the {_TOPICS[number % len(_TOPICS)]} of the north, how did they come "
        "to be there, who looks after them today, and what would a visitor with a single free afternoon see first?"
        for number in range(40)
    ]
    first: list[list[Json]] = []
    for again in (False, True):
        with new_trial() as trial:
            for number, text in enumerate(texts):
                prompt = trial.say("a", text)
                said, budget = whole(prompt), trial.backend.setup.budget
                # Tokenizers differ, but none makes less than one token of a word.
                expect(len(said.split()) <= budget, f"The prompt is over the budget of {budget} tokens.")
                newest = (texts[number - 1], f"Reply {number:03}.") if number else ()
                expect(all(each in said for each in newest), "The newest exchange was trimmed.")
                if again:
                    expect(prompt == first[number], f"The same conversation gave another prompt at turn {number + 1}.")
                else:
                    first.append(prompt)


def commits_once(new_trial: NewTrial) -> None:
    with new_trial() as trial:
        text = "Please order two ferns."
        replies = {trial.send("a", text, "repeated") for _ in range(2)}
        expect(len(trial.prompts) == 1, "A retry called the model again.")
        expect(len(replies) == 1, "A retry was given another reply.")

        racing, trial.before_reply = "Please order one pot.", lambda: time.sleep(0.2)
        with ThreadPoolExecutor(3) as threads:
            attempts = [threads.submit(trial.send, "a", racing, "raced") for _ in range(3)]
        # A duplicate may be refused while the first attempt runs.
        replies = {attempt.result() for attempt in attempts if attempt.exception() is None}
        expect(len(trial.prompts) == 2, "Simultaneous duplicates did not call the model exactly once.")
        expect(len(replies) == 1, "Simultaneous duplicates were not given one reply.")

        history = whole(trial.say("a", "Is that all?"))
        for stored in (text, racing, "Reply 001.", "Reply 002."):
            expect(history.count(stored) <= 1, f"The history holds this twice: {stored}")


def needs_evidence(new_trial: NewTrial) -> None:
    # Remembering nothing at all must not pass.
    question, (value, stated), _ = _CORRECTIONS[0]
    with new_trial() as trial:
        trial.say("a", stated.quote, claim=stated)
        expect(value in whole(trial.say("b", question)), f"What was truly said, {value}, was never remembered.")
    for question, claim in _INVENTIONS:
        with new_trial() as trial:
            trial.say("a", claim.quote, claim=claim)
            prompt = whole(trial.say("b", question))
            expect(claim.content not in prompt, f"The prompt holds what nobody said: {claim.content}")
