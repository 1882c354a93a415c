"""The part of a conversation's interface that covers its state, summary, tool results and handoffs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from turnkeeper.api.async_calls import delegate, offload
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, Handoff, ItemKind, Overview, State, Summary
from turnkeeper.engine import recall
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.ingest import summarise_by_model
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.session import current, handoffs, overviews, stored_state, tool_results
from turnkeeper.engine.session.handoffs import Given
from turnkeeper.engine.turns.queue import when_free
from turnkeeper.session import search_tool, state, tool_digests
from turnkeeper.store import branches, summary_items
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_HANDOFF_KINDS = ItemKind.FACT, ItemKind.UNCERTAINTY, ItemKind.ARTEFACT, ItemKind.ISSUE


class ConversationState:
    def __init__(self, engine: Engine, ref: ConversationRef) -> None:
        self.id = ref.id
        self._engine = engine
        self._ref = ref

    @property
    def state(self) -> State:
        """Read afresh each time. Changing the copy changes nothing: use `update_state`."""
        with self._engine.db.read(self._ref.identity) as tx:
            return state.as_state(current.current_state(tx, self._ref.find(tx)[0], branches.END))

    def update_state(self, /, **fields: Any) -> State:
        """Set `goal`, `step`, `tasks`, `questions`, `options` or `next_action`, or values by any other name.

        It takes effect at once, even during a turn. Within a turn, `turn.update_state` commits with the reply.
        """
        change = state.check_change(fields, self._engine.db.redactor.for_log)
        with self._engine.db.write(self._ref.identity) as tx:
            return state.as_state(state.check_fits(stored_state.change(tx, self._ref.open(tx)[0].number, change)))

    def summary(self) -> Summary:
        """What still holds of the goals, constraints, decisions and tool results on the live branch."""
        with self._engine.db.read(self._ref.identity) as tx:
            return current.summary(tx, self._ref.find(tx)[0])

    def overview(self) -> Overview | None:
        """The title and one-line summary that the memory model gave it, if it has any that still hold."""
        with self._engine.db.read(self._ref.identity) as tx:
            return overviews.of(tx, self._ref.find(tx)[0])

    def resummarise(self) -> None:
        """Make the summary afresh from the log: by rule at once, and by the memory model in the background."""
        with when_free(self._engine.turns, self._ref) as (tx, conversation):
            summarise_by_model.start_over(self._engine.ingest, tx, conversation)

    def fetch_result(self, call: Mapping[str, Any]) -> Json:
        """The tool message that answers a model's call of `FETCH_RESULT_TOOL`, or tells it what it got wrong."""
        return _answer(call, tool_digests.FETCH, tool_digests.Fetch, self._fetched)

    def search_memory(self, call: Mapping[str, Any]) -> Json:
        """The tool message that answers a model's call of `SEARCH_MEMORY_TOOL`, within this conversation's scope."""
        return _answer(call, search_tool.NAME, search_tool.Arguments, self._searched)

    def handoff(
        self,
        to: ConversationState,
        *,
        facts: Iterable[Given] = (),
        uncertainties: Iterable[Given] = (),
        artefacts: Iterable[Given] = (),
        issues: Iterable[Given] = (),
    ) -> Handoff:
        """Give another conversation of this user these items, and nothing else of this one.

        A fact is a memory, an item that was received, or `{"content": ..., "source_ids": [...]}`. One that its
        sources do not bear out arrives as an uncertainty.
        """
        if not isinstance(to, ConversationState) or to._ref.identity != self._ref.identity or to.id == self.id:
            raise InvalidInput("A handoff goes to another conversation of the same user.")
        given = dict(zip(_HANDOFF_KINDS, (facts, uncertainties, artefacts, issues), strict=True))
        with self._engine.db.write(self._ref.identity) as tx:
            return self._handoff(tx, handoffs.hand_over(tx, self._ref.open(tx)[0], to._ref.open(tx)[0], given))

    def handoffs(self) -> list[Handoff]:
        """What this conversation has been handed, oldest first, as it now stands."""
        with self._engine.db.read(self._ref.identity) as tx:
            received = summary_items.attached(tx, self._ref.find(tx)[0].number, Kind.HANDOFF, 0, branches.END)
            return [self._handoff(tx, event) for _, event in received]

    async def astate(self) -> State:
        return await offload(self._engine, lambda: self.state)

    aupdate_state = delegate(update_state)
    aoverview = delegate(overview)
    asummary = delegate(summary)
    aresummarise = delegate(resummarise)
    asearch_memory = delegate(search_memory)
    afetch_result = delegate(fetch_result)
    ahandoff = delegate(handoff)
    ahandoffs = delegate(handoffs)

    def _handoff(self, tx: Tx, event: EventRow) -> Handoff:
        handed = tx.decode(event.body, HandedOver)
        items = [current.as_item(item) for item in current.still_valid(tx, handed.items, [])]
        return Handoff(
            event.id, handed.sender, *([item for item in items if item.kind is kind] for kind in _HANDOFF_KINDS)
        )

    def _searched(self, wanted: search_tool.Arguments) -> str:
        words, filters = search_tool.read(wanted)
        hits = recall.for_a_model(self._engine.search, self._ref, words, search_tool.MOST_HITS, filters)
        return msgspec.json.encode(search_tool.page_of(hits, wanted.page or 1)).decode()

    def _fetched(self, wanted: tool_digests.Fetch) -> str:
        with self._engine.db.read(self._ref.identity) as tx:
            return tool_results.fetch(tx, self._ref.find(tx)[0], wanted)


def _answer[Arguments](
    call: Mapping[str, Any], name: str, shape: type[Arguments], run: Callable[[Arguments], str]
) -> Json:
    """A model that gets its arguments wrong is told so, and can try again."""
    match check_json(call, "tool call"):
        case {"id": str(identity), "function": {"name": called, "arguments": str(arguments)}} if called == name:
            try:
                content = run(msgspec.json.decode(arguments, type=shape, strict=False))
            except (msgspec.DecodeError, InvalidInput) as error:
                content = f"The arguments are wrong: {str(error).rstrip('.')}."
            return {"role": "tool", "tool_call_id": identity, "content": content}
    raise InvalidInput(f"This is not a call of {name}. Pass one item of a reply's tool_calls.")
