"""Chooses which past messages a prompt quotes, and in what order of merit. The assembler keeps as many as fit.

    first     the conversations or days that the message asks for as a whole
    then      the messages that search found, as many as the message's need allows
    between   with no memory model, what the user has told of themselves, which may share no word with the message

An answer comes with its question, and a statement with the later ones on its subject.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from turnkeeper.context.blocks import Item
from turnkeeper.context.request import Excerpts
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine.prompt import overviews
from turnkeeper.engine.prompt.quoting import Quoter, Wanted
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.search.query import Search
from turnkeeper.recall import need, passages
from turnkeeper.recall.need import Need
from turnkeeper.recall.query import Overview, Purpose

if TYPE_CHECKING:
    from turnkeeper.recall.browse import Browser
    from turnkeeper.recall.ranker import Ranked

# A message that scores this far below the best is some fifty times less likely to be the one wanted. A broad question
# takes far less likely ones.
_BELOW_THE_BEST, _FAR_BELOW_THE_BEST = 4.0, 12.0
# In characters: what is quoted of the best few matches, of the others, of a statement, and of a question.
_LONG, _SHORT, _STATEMENT, _QUESTION = 480, 240, 320, 400
_BEST, _MOST_FOLLOWED, _MOST_LATER = 5, 4, 2
_MOST_FROM_HISTORY, _MOST_STATEMENTS, _MOST_CONSTRAINTS = 4, 64, 12
_PAGE = 24
# From this coverage on, weak matches come before statements that do not match. Below it, the two take turns.
_MATCHED, _WELL_MATCHED = 0.2, 0.6


def choose(
    search: Search,
    retrieval: RetrievalContext,
    excluded: list[Exclusion],
    *,
    private: Collection[str] = (),
    stated: Collection[str] = (),
    volunteer: bool,
) -> Excerpts:
    """`private` has the ids of the source messages of sensitive facts that this turn does not need, and `stated` the
    sentences that facts in the prompt repeat. With `volunteer`, there is no memory model to have read the rest.
    """
    if search.browser is None:
        return Excerpts()
    query, quoter = search.query, Quoter(search, retrieval, private, stated, excluded)
    coverage = _coverage([ranked for position, ranked in search.messages if position not in quoter.in_history])
    wanted = need.of(query, coverage, search.names_a_speaker)
    chooser = _Chooser(search.browser, quoter, follow=volunteer)

    overview = overviews.kind_of(query, coverage)
    summaries, asked_for = overviews.gather(search, search.browser, retrieval, overview, private)
    whole = chooser.take(asked_for, overviews.TOKENS)
    # The words of such a question match only by chance.
    by_time_alone = (overview is Overview.PERIOD and not query.about_the_assistant) or (
        overview is Overview.LAST_CONVERSATION and not query.has_subject
    )
    unmatched = by_time_alone or (overview is Overview.USER and not query.has_subject)
    strong, weak = ([], []) if unmatched else _matches(search, search.browser, quoter, wanted)
    found = chooser.take(strong, wanted.matches)
    statements = chooser.statements(search, wanted) if volunteer and wanted.statements and not by_time_alone else []
    # If there are too many to offer, those that are offered are a mere sample, and any match is a better guess.
    lead = coverage >= (_MATCHED if len(statements) >= _MOST_STATEMENTS else _WELL_MATCHED)
    weaker = chooser.take(weak, wanted.matches - _size(found))
    told = chooser.take(statements, min(wanted.statements, need.MOST_TOKENS - lead * _size([*found, *weaker])))
    rest = [*weaker, *told] if lead else [*filter(None, chain.from_iterable(zip_longest(told, weaker)))]
    tokens = wanted.matches + (wanted.statements if told else 0) + (overviews.TOKENS if whole else 0)
    items = [*found, *whole, *rest] if query.overview is Overview.SEQUENCE else [*whole, *found, *rest]
    # History matters more than a loose match for a message that asks nothing, or than what the summary already covers.
    loose = {
        each.position for each in strong if each.ranked and each.ranked.coverage < _WELL_MATCHED and not query.asks
    } | {item.position for item in told if quoter.texts[item.position][0].conversation == retrieval.conversation}
    dispensable = frozenset(item.id for item in (*weaker, *(item for item in items if item.position in loose)))
    return Excerpts(
        items,
        min(tokens, need.MOST_TOKENS),
        query.purpose is Purpose.RECALL,
        summaries,
        dispensable,
    )


def _coverage(found: Sequence[Ranked]) -> float:
    """How well the past matches the message. One about two things that the user has named is answered by two."""
    named = [ranked.coverage for ranked in found if ranked.distinctive and ranked.relevant][:2]
    return max(sum(named), max((ranked.coverage for ranked in found), default=0))


def _matches(search: Search, browser: Browser, quoter: Quoter, wanted: Need) -> tuple[list[Wanted], list[Wanted]]:
    """The relevant messages, and then the weak matches that a broad question takes too."""
    outside = [pair for pair in search.messages if pair[0] not in quoter.in_history]
    # Those that were read as history are offered too, in case the window has no room for them.
    inside = [pair for pair in search.messages if pair[0] in quoter.in_history and pair[1].relevant]
    best = next((ranked.score for _, ranked in outside if ranked.relevant or wanted.broad), 0)
    least = best - (_FAR_BELOW_THE_BEST if wanted.broad else _BELOW_THE_BEST)
    assistant_too = search.query.about_the_assistant or search.query.overview is Overview.SEQUENCE
    telling = browser.telling([position for position, _ in outside], assistant_too) if wanted.broad else set()
    kept = [pair for pair in outside if pair[1].score >= least and (pair[1].relevant or pair[0] in telling)]
    if not kept:
        quoter.load(near := [position for position, _ in outside[:_MOST_FROM_HISTORY]])
        quoter.leave_out(near, Reason.NOT_RELEVANT)
    kept += inside[: _MOST_FROM_HISTORY * (4 if wanted.broad else 1)]
    kept.sort(key=lambda pair: -pair[1].score)
    long = 0 if search.query.overview is Overview.SEQUENCE else _BEST
    ordered = [Wanted(at, _LONG if rank < long else _SHORT, ranked) for rank, (at, ranked) in enumerate(kept)]
    strong = [
        each
        for each in ordered
        if each.ranked and each.ranked.score >= best - _BELOW_THE_BEST and (each.ranked.relevant or not wanted.broad)
    ]
    chosen = {each.position for each in strong}
    return strong, [each for each in ordered if each.position not in chosen]


class _Chooser:
    def __init__(self, browser: Browser, quoter: Quoter, *, follow: bool) -> None:
        self._browser, self._quoter = browser, quoter
        self._to_follow = _MOST_FOLLOWED if follow else 0

    def statements(self, search: Search, wanted: Need) -> list[Wanted]:
        found = self._browser.constraints([position for position, _ in search.messages], _MOST_CONSTRAINTS)
        found += self._browser.statements(_MOST_STATEMENTS) if wanted.broad else []
        return [
            Wanted(position, _STATEMENT) for position in dict.fromkeys(found) if position not in self._quoter.in_history
        ]

    def take(self, wanted: Sequence[Wanted], tokens: int) -> list[Item]:
        """Quotes that take a little more than `tokens`. Messages are read a page at a time, and only while needed."""
        items: list[Item] = []
        for start in range(0, len(wanted), _PAGE):
            if tokens <= 0:
                break
            page = list(self._with_companions(wanted[start : start + _PAGE]))
            self._quoter.load([each.position for each in page])
            for number, each in enumerate(page):
                if tokens <= 0:
                    self._quoter.leave_out([left.position for left in page[number:]], Reason.OVER_BUDGET)
                    break
                if item := self._quoter.quote(each):
                    items.append(item)
                    tokens -= _size([item]) * (each.position not in self._quoter.in_history)
        return items

    def _with_companions(self, page: Sequence[Wanted]) -> Iterator[Wanted]:
        """A companion comes first, so that a tight budget never keeps a message and drops what it depends on."""
        browser, positions = self._browser, [each.position for each in page]
        self._quoter.load(positions)
        answers = browser.answers_after(positions)
        questions = browser.questions_before([*positions, *answers.values()])
        amended = browser.amended_by([each.position for each in page if each.ranked is None])
        for each in page:
            if each.position in amended:
                yield Wanted(amended[each.position], _STATEMENT, amended=True)
            message = self._quoter.texts.get(each.position, (None,))[0]
            if self._to_follow and each.ranked and each.ranked.relevant and message and message.role == "user":
                self._to_follow -= 1
                later = browser.later_on_its_subject(each.position, self._keys_of(each.position))
                yield from (Wanted(position, _STATEMENT) for position in later[:_MOST_LATER])
            if each.position in questions:
                yield Wanted(questions[each.position], _QUESTION, question=True)
            yield each._replace(answer=each.position in questions)
            if (answer := answers.get(each.position)) and (each.ranked is None or each.ranked.relevant):
                yield Wanted(questions[answer], _QUESTION, question=True)
                yield Wanted(answer, _SHORT, answer=True)

    def _keys_of(self, position: int) -> frozenset[int]:
        return (
            passages.keys_in(self._quoter.texts[position][1][:1000]) if position in self._quoter.texts else frozenset()
        )


def _size(items: Sequence[Item]) -> int:
    """A low guess at their tokens. The assembler counts them exactly."""
    return sum(len(item.text.encode()) // 5 + 7 for item in items)
