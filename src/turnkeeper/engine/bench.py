"""The part of a conversation's interface that is its workbench: state, summary, tool results and handoffs."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, Handoff, NoteKind, Overview, State, Summary
from turnkeeper.engine import briefings, handoffs, overviews, states
from turnkeeper.engine.asynchrony import delegate, offload
from turnkeeper.engine.handoffs import Given
from turnkeeper.engine.ingest import summarise_by_model
from turnkeeper.engine.line import when_free
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.session import state, tools
from turnkeeper.store import branches, log, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

_HANDED = NoteKind.FACT, NoteKind.UNCERTAINTY, NoteKind.ARTEFACT, NoteKind.ISSUE


class Bench:
    def __init__(self, runtime: Runtime, place: Place) -> None:
        self.id = place.id
        self._runtime = runtime
        self._place = place

    @property
    def state(self) -> State:
        """Read afresh each time. Changing the copy changes nothing: use `update_state`."""
        with self._runtime.read(self._place.identity) as tx:
            return state.as_state(briefings.workbench(self._runtime, tx, self._place.find(tx)[0], branches.END))

    def update_state(self, /, **fields: Any) -> State:
        """Set `goal`, `step`, `tasks`, `questions`, `options` or `next_action`, or values by any other name.

        It takes effect at once, even during a turn. Within a turn, `turn.update_state` commits with the reply.
        """
        change = state.check_change(fields, self._runtime.guard.loggable)
        with self._runtime.write(self._place.identity) as tx:
            return state.as_state(state.check_fits(states.change(tx, self._place.open(tx)[0].number, change)))

    def summary(self) -> Summary:
        """What still holds of the goals, constraints, decisions and tool results on the live branch."""
        with self._runtime.read(self._place.identity) as tx:
            return briefings.summary(self._runtime, tx, self._place.find(tx)[0])

    def overview(self) -> Overview | None:
        """The title and one-line summary that the memory model gave it, if it has any that still hold."""
        with self._runtime.read(self._place.identity) as tx:
            return overviews.of(tx, self._place.find(tx)[0])

    def resummarise(self) -> None:
        """Make the summary afresh from the log: by rule at once, and by the memory model in the background."""

        def start_over(tx: Tx, conversation: ConversationRow) -> bool:
            summarise_by_model.start_over(self._runtime, tx, conversation)
            return True

        when_free(self._runtime, self._place, start_over)

    def fetch_result(self, call: Mapping[str, Any]) -> Json:
        """The tool message that answers a model's call of `FETCH_RESULT_TOOL`, or tells it what it got wrong."""
        match check_json(call, "tool call"):
            case {"id": str(identity), "function": {"name": tools.FETCH, "arguments": str(arguments)}}:
                return {"role": "tool", "tool_call_id": identity, "content": self._fetched(arguments)}
        raise InvalidInput(f"This is not a call of {tools.FETCH}. Pass one item of a reply's tool_calls.")

    def handoff(
        self,
        to: "Bench",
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
        if not isinstance(to, Bench) or to._place.identity != self._place.identity or to.id == self.id:
            raise InvalidInput("A handoff goes to another conversation of the same user.")
        given = dict(zip(_HANDED, (facts, uncertainties, artefacts, issues), strict=True))
        with self._runtime.write(self._place.identity) as tx:
            return self._handoff(tx, handoffs.hand_over(tx, self._place.open(tx)[0], to._place.open(tx)[0], given))

    def handoffs(self) -> list[Handoff]:
        """What this conversation has been handed, oldest first, as it now stands."""
        with self._runtime.read(self._place.identity) as tx:
            received = notes.anchored(tx, self._place.find(tx)[0].number, Kind.HANDOFF, 0, branches.END)
            return [self._handoff(tx, event) for _, event in received]

    async def astate(self) -> State:
        return await offload(self._runtime, lambda: self.state)

    aupdate_state = delegate(update_state)
    aoverview = delegate(overview)
    asummary = delegate(summary)
    aresummarise = delegate(resummarise)
    afetch_result = delegate(fetch_result)
    ahandoff = delegate(handoff)
    ahandoffs = delegate(handoffs)

    def _handoff(self, tx: Tx, event: EventRow) -> Handoff:
        handed = tx.decode(event.body, HandedOver)
        items = [briefings.as_item(item) for item in briefings.holding(self._runtime, tx, handed.notes, [])]
        return Handoff(event.id, handed.sender, *([item for item in items if item.kind is kind] for kind in _HANDED))

    def _fetched(self, arguments: str) -> str:
        try:
            wanted = msgspec.json.decode(arguments, type=tools.Fetch, strict=False)
        except msgspec.DecodeError as error:
            return f"The arguments are wrong: {error}."
        with self._runtime.read(self._place.identity) as tx:
            ours = branches.holds(tx, self._place.find(tx)[0].number, wanted.result)
            for event in log.at_positions(tx, [wanted.result] * ours):
                if event.role == "tool":
                    return tools.page(text_of(tx.decode(event.body)), wanted)
        return f"This conversation has no result {wanted.result}."
