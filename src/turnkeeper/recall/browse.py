"""Finds messages by what they are and where they stand, and not by a query's words. Each is given by its position."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from turnkeeper.recall import lexicon, signals
from turnkeeper.recall.documents import DISCLOSURE, Trait
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.text.dates import Span

# The `disclosure.level` from which a message counts as a statement about its writer, and as a clear one.
_STATEMENT, _CLEAR = 2, 3
# A word ties two messages to one subject if no more than this many have it, and the lexicon weighs it this much.
_RARE, _SPECIFIC = 4, 0.7
# For a request to forget, a commoner word will do, and this many messages are taken to be meant.
_UNCOMMON, _MOST_WITHDRAWN = 12, 3
# The most terms of a message that is only an answer, such as "the second one".
_BARE_ANSWER = 4


class Browser(NamedTuple):
    messages: Index
    visible: Numbers

    def statements(self, limit: int) -> list[int]:
        """What users have told of themselves: the clear statements and then the others, each newest first."""
        level = self.messages.traits >> DISCLOSURE
        found = self._newest(self.visible & (level >= _STATEMENT) & ~self._has(Trait.WITHDRAWING))
        return self._positions(found[(level[found] < _CLEAR).argsort(kind="stable")][:limit])

    def constraints(self, matches: Sequence[int], limit: int) -> list[int]:
        """Their preferences and constraints: those among the `matches` in that order, and then the newest."""
        wanted = self.visible & self._has(Trait.LIMITING) & ~self._has(Trait.WITHDRAWING)
        matching = self.messages.numbers(matches)
        return list(
            dict.fromkeys(self._positions(np.concatenate([matching[wanted[matching]], self._newest(wanted)[:limit]])))
        )[:limit]

    def telling(self, positions: Sequence[int], assistant_too: bool) -> set[int]:
        """Those of these messages that may tell something of a person: not the chat of a user with the assistant."""
        own = self.messages.numbers(positions)
        traits = self.messages.traits[own]
        assistant = traits & Trait.ASSISTANT > 0
        tells = (traits >> DISCLOSURE > 0) | (traits & Trait.LIMITING > 0) | (self.messages.speaker[own] > 0)
        return set(self._positions(own[tells | assistant if assistant_too else tells]))

    def withdrawals(self, limit: int) -> list[int]:
        """The newest messages that may ask for something to be forgotten, wherever they were said."""
        return self._positions(self._newest(self._has(Trait.WITHDRAWING))[:limit])

    def withdrawn_by(self, request: int, keys: Collection[int]) -> list[int]:
        """The request, the statements that it most likely means, and the replies to them. Never a constraint."""
        index = self.messages
        own, found, weights = self._sharing(request, keys, _UNCOMMON)
        earlier = (self._when(found) < self._when(own)) & (index.traits[found] & Trait.LIMITING == 0)
        found, weights = found[earlier], weights[earlier]
        likeliest = found[weights.argsort(kind="stable")[::-1]][
            : min((weights >= weights.max(initial=0) / 2).sum(), _MOST_WITHDRAWN)
        ]
        meant = np.concatenate([own, likeliest])
        replies = index.following[meant]
        return self._positions(np.concatenate([meant, replies[index.traits[replies] & Trait.ASSISTANT > 0]]))

    def later_on_its_subject(self, position: int, keys: Collection[int]) -> list[int]:
        """The same speaker's later statements that share a rare one of these keys, newest first."""
        own, found, _ = self._sharing(position, keys, _RARE)
        found = found[self.visible[found] & (self._when(found) > self._when(own))]
        return self._positions(found[self._when(found).argsort()[::-1]])

    def questions_before(self, positions: Sequence[int]) -> dict[int, int]:
        """For each of these that is a bare answer, the message that asked for it."""
        index = self.messages
        own = index.numbers(positions)
        before = index.previous[own]
        by_another = (index.speaker[own] != index.speaker[before]) | (index.traits[before] & Trait.ASSISTANT > 0)
        answers = self.visible[before] & (index.asking[before] > 0) & by_another & (index.length[own] <= _BARE_ANSWER)
        answers &= (index.traits[own] & (Trait.ASSISTANT | Trait.STATING) == Trait.STATING) & (own > 0)
        return dict(zip(self._positions(own[answers]), self._positions(before[answers]), strict=True))

    def amended_by(self, positions: Sequence[int]) -> dict[int, int]:
        """For each of these that corrects what its writer had just said, that message."""
        own = self.messages.numbers(positions)
        before = self._said_before(own)
        amends = (self.messages.traits[own] & Trait.AMENDING > 0) & self.visible[before] & (before > 0)
        return dict(zip(self._positions(own[amends]), self._positions(before[amends]), strict=True))

    def after_a_private_one(self, positions: Sequence[int]) -> set[int]:
        """Those of these that came straight after the user spoke of something private, and so may go on about it."""
        own = self.messages.numbers(positions)
        before = self._said_before(own)
        same_day = self.messages.day[own] == self.messages.day[before]
        return set(self._positions(own[same_day & (self.messages.traits[before] & Trait.PRIVATE > 0)]))

    def answers_after(self, positions: Sequence[int]) -> dict[int, int]:
        """For each of these messages that got a question in reply, the user's bare answer to that."""
        index = self.messages
        own = index.numbers(positions)
        answer = index.following[index.following[own]]
        asked = self.questions_before(self._positions(answer[self.visible[answer]]))
        pairs = zip(positions, self._positions(answer), strict=True)
        return {position: its for position, its in pairs if its in asked}

    def conversations(
        self, spans: Sequence[Span], among: Sequence[int] | None, limit: int, but: int
    ) -> dict[int, list[int]]:
        """By number, the latest conversations, each with the user's messages in order.

        With `spans`, only those days count. With `among`, only the conversations of those messages do.
        """
        index = self.messages
        wanted = self.visible & ~self._has(Trait.ASSISTANT | Trait.MEMORY) & (index.conversation != but)
        if among is not None:
            wanted &= np.isin(index.conversation, index.conversation[index.numbers(among)])
        found = self._newest(wanted & signals.within(index, spans, slice(None)) if spans else wanted)
        numbers, firsts = np.unique(index.conversation[found], return_index=True)
        latest = numbers[firsts.argsort()][:limit].tolist()
        return {number: self._positions(found[index.conversation[found] == number][::-1]) for number in latest}

    def opening(self, conversation: Sequence[int]) -> int:
        """The first of these messages that is more than a greeting."""
        own = self.messages.numbers(conversation)
        return conversation[
            int(((self.messages.length[own] > 1) | (self.messages.traits[own] >> DISCLOSURE > 0)).argmax())
        ]

    def newest(self, limit: int) -> list[int]:
        return self._positions(self._newest(self.visible & ~self._has(Trait.MEMORY))[:limit])

    def shows(self, positions: Sequence[int]) -> list[int]:
        """Those of these messages that are visible."""
        own = self.messages.numbers(positions)
        return self._positions(own[self.visible[own]])

    def _sharing(self, position: int, keys: Collection[int], most: int) -> tuple[Numbers, Numbers, Numbers]:
        """A message's document, its speaker's statements with any of these keys, and how much each shares.

        A key counts only if at most `most` messages have it.
        """
        index, wanted = self.messages, np.array(sorted(keys), np.uint32)
        own, runs = index.numbers([position]), index.runs(wanted)
        counts, specific = runs[:, 1].sum(axis=0), lexicon.look_up(wanted).weight
        if not (rare := (counts > 1) & (counts <= most) & (specific >= _SPECIFIC)).any():
            return own, own[:0], np.zeros(0)
        matches = index.matches(runs[:, :, rare])
        found, slots = np.unique(matches.document, return_inverse=True)
        weights = np.bincount(slots, (specific[rare] / np.sqrt(counts[rare]))[matches.key]).round(6)
        stating = (index.traits[found] >> DISCLOSURE > 0) | (index.traits[found] & Trait.CORRECTING > 0)
        kept = stating & (index.speaker[found] == index.speaker[own])
        return own, found[kept], weights[kept]

    def _said_before(self, documents: Numbers) -> Numbers:
        """For each, the last message before it that is not the assistant's, if the same speaker's. 0 is none."""
        index = self.messages
        before = index.previous[documents]
        before = np.where(index.traits[before] & Trait.ASSISTANT > 0, index.previous[before], before)
        found: Numbers = before * (index.speaker[before] == index.speaker[documents])
        return found

    def _has(self, trait: int) -> Numbers:
        found: Numbers = self.messages.traits & trait > 0
        return found

    def _when(self, documents: Numbers) -> Numbers:
        when: Numbers = self.messages.day[documents].astype(np.int64) << 32 | documents
        return when

    def _newest(self, wanted: Numbers) -> Numbers:
        found = wanted.nonzero()[0]
        return found[self._when(found).argsort()[::-1]]

    def _positions(self, documents: Numbers) -> list[int]:
        positions: list[int] = self.messages.position[documents].tolist()
        return positions
