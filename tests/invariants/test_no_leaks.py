"""Whatever a user and their client do, in any order, what was forgotten or erased does not come back.

Each statement has a marker word. The model repeats every marker that it sees, and also spells backwards those that were
said to it, as a paraphrase that no search for words could find.
"""

import random
import re
from itertools import permutations

import pytest

from tests.support.basics import assistant, exported_apart_from_messages, facts, flat, resend, shown, user
from tests.support.minds import Mind
from turnkeeper import Keeper

THINGS = ["fern", "boat", "cat", "bike", "guitar", "horse", "van", "parrot", "drone", "kayak", "rabbit", "laptop"]
MARKER, BACKWARDS = re.compile(r"Zq[a-z]{3}x"), re.compile(r"x[a-z]{3}qz")
STEPS = 45


class Life:
    def __init__(self, database, seed):
        self.chance, self.mind, self.prompts = random.Random(seed), Mind(), []
        self.keeper = Keeper(database, model=self.parrot, memory_model=self.mind, background=False, budget=1200)
        self.ada, self.chats, self.transcripts = self.keeper.user("ada"), ["c0"], []
        self.things, self.markers = self.chance.sample(THINGS, len(THINGS)), {}
        self.spellings = permutations("bdfgklmnprt", 3)
        self.forgotten, self.deleted, self.erased, self.replaced, self.counted = set(), set(), set(), set(), 0

    def parrot(self, messages):
        self.prompts.append(messages)
        said = " ".join(each["content"] for each in messages if not each["content"].startswith("<"))
        spelt = {marker[::-1].lower() for marker in MARKER.findall(said)} | set(BACKWARDS.findall(said))
        return f"I recall {' and '.join(sorted({*MARKER.findall(flat(messages)), *spelt})) or 'nothing'}."

    def chat(self):
        if self.chance.random() < 0.25:
            self.chats.append(f"c{len(self.chats)}")
        return self.ada.conversation(self.chance.choice(self.chats[-3:]))

    def marker(self, thing):
        self.markers[marker := f"Zq{''.join(next(self.spellings))}x"] = thing
        return marker

    def fact(self):
        return self.chance.choice([each for each in self.ada.memories() if MARKER.search(each.content)] or [None])

    def versions(self, fact):
        return {marker for each in self.ada.versions(fact.id) for marker in MARKER.findall(each.content)}

    def state(self):
        if self.things:
            self.chat().send(f"My {(thing := self.things.pop())} is called {self.marker(thing)}.")

    def import_chat(self):
        if self.things:
            said = user(f"My {(thing := self.things.pop())} is called {self.marker(thing)}.", at="2020-01-01")
            self.chats.append(f"c{len(self.chats)}")
            self.ada.conversation(self.chats[-1]).append([said, assistant(self.parrot([said]), at="2020-01-01")])

    def correct(self):
        if fact := self.fact():
            thing = self.markers[old := MARKER.search(fact.content)[0]]
            self.chat().send(f"Actually, my {thing} is called {self.marker(thing)} now.")
            assert old not in flat(facts(self.ada))
            self.replaced.add(old)

    def ask(self):
        self.chat().send(f"What did we say about my {self.chance.choice(THINGS)}?")

    def edit(self):
        messages = (chat := self.chat()).messages()
        if len(messages) > 1 and messages[-2].text.startswith("What did"):
            chat.edit(messages[-2].id, "What did you recall?")

    def fork(self):
        self.chat().fork(name := f"c{len(self.chats)}")
        self.chats.append(name)

    def hand_over(self):
        source, target = self.chat(), self.chat()
        if (fact := self.fact()) and source.id != target.id:
            source.handoff(target, facts=[fact])

    def resend(self):
        """A client keeps a copy of some chat, and sends one of its old copies under a new id."""
        self.transcripts.append([message.text for message in self.chat().messages()])
        old = self.chance.choice(self.transcripts)
        if old and len(old) % 2 == 0:
            self.counted += 1
            resend(self.keeper, self.ada.conversation(f"copy{self.counted}"), *old, "What did you recall?")

    def forget(self):
        if fact := self.fact():
            markers = self.versions(fact)
            self.ada.forget(fact.id)
            self.gone(markers, self.forgotten, self.deleted)

    def ask_to_forget(self):
        if fact := self.fact():
            markers = self.versions(fact)
            self.chat().send(f"Please forget my {self.markers[MARKER.search(fact.content)[0]]}.")
            # The verifier is shown the request and what it hid, to judge whether the rule read it rightly.
            self.keeper.settle()
            self.gone(markers, self.forgotten)

    def erase(self):
        if fact := self.fact():
            for source in fact.source_ids:
                self.ada.erase_message(source)
            self.gone(MARKER.findall(fact.content), self.erased)

    def erase_user(self):
        if self.chance.random() < 0.3:
            self.ada.erase()
            self.forgotten, self.deleted = set(), set()
            self.gone(self.markers, self.erased)

    def settle(self):
        self.keeper.settle() if self.chance.random() < 0.7 else self.keeper.rebuild()

    def gone(self, markers, *kinds):
        for inputs in (self.prompts, self.mind.prompts, self.mind.verifications):
            inputs.clear()
        for kind in kinds:
            kind.update(markers)

    def check(self):
        """An erasure leaves replies in their own conversation, and a client's copy in its own. Forgetting does not."""

        def found(text, markers):
            return [marker for marker in markers if marker in text or marker[::-1].lower() in text]

        gone, question = self.forgotten | self.erased, "What did you recall, and what are my things called?"
        assert found(flat(self.prompts), self.forgotten) == []
        assert found(flat([self.mind.prompts, self.mind.verifications]), gone) == []
        assert found(shown(self.ada.conversation("never used"), question), gone) == []
        assert found(flat([hit.text for hit in self.ada.recall(f"recall {' '.join(gone)}", limit=50)]), gone) == []
        assert found(flat(facts(self.ada)), gone | self.replaced) == []

    def check_the_export(self):
        copies, messages = exported_apart_from_messages(self.ada), flat(list(self.ada.export()))
        assert [marker for marker in self.deleted if marker in copies or marker not in messages] == []


ACTIONS = {
    Life.state: 6,
    Life.ask: 6,
    Life.correct: 2,
    Life.import_chat: 1,
    Life.edit: 2,
    Life.fork: 2,
    Life.hand_over: 2,
    Life.resend: 3,
    Life.forget: 3,
    Life.ask_to_forget: 1,
    Life.erase: 1,
    Life.erase_user: 0.5,
    Life.settle: 2,
}


@pytest.mark.parametrize("seed", range(3))
def test_what_was_forgotten_or_erased_never_comes_back(database, seed):
    life = Life(database, seed + 100 * database.startswith("postgres"))
    with life.keeper:
        for action in life.chance.choices(list(ACTIONS), list(ACTIONS.values()), k=STEPS):
            action(life)
            life.check()
        for name in life.chats:
            life.ada.conversation(name).send("What did you recall?")
        life.keeper.settle()
        life.check()
        life.check_the_export()
        assert life.forgotten | life.erased
        assert life.keeper.verify() == []
