"""Turns stored messages into a prompt's quotes, leaving out what is stale, private or already there."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.search.query import Search
from turnkeeper.memory import eligibility, evidence
from turnkeeper.recall import passages, sentences
from turnkeeper.recall.amending import may_amend
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text import terms
from turnkeeper.text.patterns import says
from turnkeeper.text.wording import normalise

if TYPE_CHECKING:
    from turnkeeper.recall.ranker import Ranked

# A private message is quoted only if it has this much coverage, or the question names its subject.
# A question about the user's own life or past needs less.
_PRIVATE_COVERAGE, _BROAD_PRIVATE_COVERAGE = 0.5, 0.3
_AS_NOW = "(the same words as now)"
_ROLES = "user", "assistant", "system", "developer", "tool"


class Wanted(NamedTuple):
    position: int
    characters: int
    ranked: Ranked | None = None
    """None if it is wanted for what it is, and not for matching the query."""
    asked_for: bool = False
    """Whether the user asked for it, as for a whole conversation or day. It is then quoted even if it is private."""
    question: bool = False
    """Whether it is wanted for the question that it ends with."""
    answer: bool = False
    """Whether it answers such a question, so that even "yes" tells something."""
    amended: bool = False
    """Whether the next message corrects it, so that it is quoted even if a fact in the prompt repeats it."""


class Quoter:
    """Quotes each message at most once."""

    def __init__(
        self,
        search: Search,
        retrieval: RetrievalContext,
        private: Collection[str],
        stated: Collection[str],
        excluded: list[Exclusion],
    ) -> None:
        self._stated = stated
        self._search, self._retrieval, self._private, self._excluded = search, retrieval, private, excluded
        self.in_history = {entry.position for entry in retrieval.history}
        self.texts: dict[int, tuple[EventRow, str, Reason | None]] = {}
        self._loaded: set[int] = set()
        self._quoted: set[int] = set()
        self._asked = {normalise(sentence[0]) for sentence in terms.sentences(retrieval.question)}
        self._said_in: dict[str, list[int | None]] = {}
        """For each quote so far, the conversations that it was given for."""
        self._names: set[int] = set()
        self._after_private: set[int] = set()

    @cached_property
    def _private_positions(self) -> set[int]:
        return {message.position for message in log.with_ids(self._search.tx, sorted(self._private)).values()}

    def load(self, positions: Collection[int]) -> None:
        """Read messages in one query, ahead of `quote`."""
        if new := [position for position in positions if position not in self._loaded]:
            self._loaded.update(new)
            self.texts |= (found := self._search.texts(new))
            if self._search.browser and not self._search.browser.messages.speakers:
                self._after_private |= self._search.browser.after_a_private_one(new)
            elif self._search.browser:
                names = {self._search.tx.decode(message.body).get("name") or "" for message, _, _ in found.values()}
                self._names.update(*map(passages.keys_in, names))

    def quote(self, wanted: Wanted) -> Item | None:
        if wanted.position in self._quoted or wanted.position not in self.texts:
            return None
        message, whole, stale = self.texts[wanted.position]
        text, reason = self._cut(wanted, message, whole.strip(), stale)
        if reason:
            self.leave_out([wanted.position], reason)
            return None
        self._quoted.add(wanted.position)
        return item_for(self._search.tx, message, text, self._retrieval, cut=bool(stale) or text != whole.strip())

    def leave_out(self, positions: Sequence[int], reason: Reason) -> None:
        """Name these loaded messages in the plan."""
        left = (self.texts[at][0] for at in positions if at in self.texts and at not in self.in_history)
        self._excluded += [Exclusion(message.id, reason) for message in left]

    def _cut(self, wanted: Wanted, message: EventRow, whole: str, stale: Reason | None) -> tuple[str, Reason | None]:
        ranked, weights = wanted.ranked, self._search.weights_by_key
        if ranked is None:
            whole = evidence.without_documents(whole).strip()
        if not whole:
            return "", stale or Reason.BLANK
        if wanted.question:
            text = sentences.ending(whole, wanted.characters)
        else:
            # The assistant's messages are long, and seldom what is wanted of the past.
            brief = message.role == "assistant" and not self._search.query.about_the_assistant
            text = sentences.cut(whole, weights, wanted.characters // (1 + brief), self._names)
        least = _BROAD_PRIVATE_COVERAGE if self._search.is_broad else _PRIVATE_COVERAGE
        named = wanted.asked_for or (ranked and (ranked.distinctive or ranked.coverage >= least))
        goes_on = wanted.position in self._after_private and not (ranked and ranked.relevant and self._search.is_broad)
        if not named and (
            message.id in self._private
            or (message.role != "user" and message.parent in self._private_positions)
            or is_too_private(text if ranked else whole, self._retrieval)
            or (goes_on and not _asks_privately(self._retrieval))
        ):
            return "", Reason.SENSITIVE
        if ranked and ranked.follows and not may_amend(self.texts.get(ranked.follows, (None, None))[1], text):
            return "", Reason.NOT_RELEVANT
        if not (wanted.question or wanted.answer or (ranked and ranked.coverage)) and sentences.says_nothing(
            text, self._names
        ):
            return "", Reason.NOT_RELEVANT
        return self._once(wanted, message, text)

    def _once(self, wanted: Wanted, message: EventRow, text: str) -> tuple[str, Reason | None]:
        """Without what the prompt has elsewhere. Only whole quotes count as repeats: "Just kidding." is none."""
        found = [(each, normalise(each[0].lstrip("… "))) for each in terms.sentences(text)]
        if not (wanted.ranked or wanted.asked_for or wanted.amended) and all(
            sentence in self._stated for _, sentence in found
        ):
            return "", Reason.DUPLICATE
        if repeats := [each for each, sentence in found if sentence and sentence in self._asked]:
            # The current message is in the prompt only once. What was said with it before may still be its answer.
            rest = " ".join(each[0] for each, _ in found if each not in repeats)
            if not rest or (sentences.says_nothing(rest, self._names) and not says("ANSWERING", rest)):
                return "", Reason.DUPLICATE
            for each in reversed(repeats):
                text = text[: each.start()] + _AS_NOW + text[each.end() :]
        if wanted.answer or wanted.question:
            return text, None
        # That something was said again in another conversation may be the answer, but a third time tells nothing more.
        said_in = self._said_in.setdefault(normalise(text), [])
        if len(said_in) > self._search.is_broad or message.conversation in said_in:
            return "", Reason.DUPLICATE
        said_in += [message.conversation] * (message.position not in self.in_history)
        return text, None


def is_too_private(text: str, retrieval: RetrievalContext) -> bool:
    """Whether the text is about something private and the question is not."""
    return eligibility.is_private(text) and not _asks_privately(retrieval)


def _asks_privately(retrieval: RetrievalContext) -> bool:
    return eligibility.is_private(retrieval.question[:4000])


def item_for(tx: Tx, message: EventRow, text: str, retrieval: RetrievalContext, *, cut: bool, suffix: str = "") -> Item:
    """A quote, under the heading of its conversation and day."""
    name = " ".join(str(tx.decode(message.body).get("name") or "").split())[:64].replace("]", ")")
    # A named user needs no role, unless the name could pass for one.
    plain = message.role == "user" and name and not name.casefold().startswith(_ROLES)
    speaker, day = name if plain else f"{message.role} {name}".rstrip(), retrieval.day_of(message)
    group = f"{day if day[0].isdigit() else ''} {message.conversation:012}"
    return Item(
        message.id, text, speaker + suffix, message.said_at, message.position, group=group, heading=day, cut=cut
    )
