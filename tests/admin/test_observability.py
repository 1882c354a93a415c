"""Explanations, the log of turns, spans and metrics."""

import json
import logging

import pytest

from tests.support.basics import exchanges, in_processes, sql, user
from tests.support.minds import Mind
from turnkeeper import Keeper
from turnkeeper.testing import ScriptedModel


def test_a_reply_leads_to_its_memories_and_sources_and_a_memory_to_its_replies(ada):
    said = ada.conversation("old").send("I am allergic to kiwi.").plan.current_ids
    (quoted,) = ada.conversation("older").append([user("The market has papaya on Sundays.")])
    reply, (memory,) = ada.conversation("new").send("When can I get papaya?"), ada.memories()
    found = ada.explain(reply.id)
    assert (found.memories, [m.id for m in found.sources[memory.id]], found.recalled) == ([memory], said, [quoted])
    assert [message.id for message in ada.replies_using(memory.id)] == [reply.id]
    ada.conversation("old").delete()
    assert ada.explain(reply.id).memories == []


def test_each_turn_logs_one_record(open_keeper, caplog):
    caplog.set_level(logging.INFO, "turnkeeper.turns")
    ada = open_keeper(model=ScriptedModel("Fine", OSError("down"))).user("ada")
    old, new = (ada.remember(f"I live in {city}", key="home") for city in ("Seoul", "Busan"))
    (chat := ada.conversation("c")).append(exchanges(50))
    reply = [chat.send("Where do I live?", idempotency_key="k", budget=400) for _ in range(2)][0]  # noqa: RUF015
    with pytest.raises(OSError, match="down"):
        chat.send("Again")
    first, *rest = (record.turnkeeper for record in caplog.records)
    assert [(each["outcome"], each["cause"]) for each in rest] == [("replayed", None), ("failed", "OSError")]
    assert (first["outcome"], first["idempotency_key"], first["boundary"]) == ("committed", "k", reply.plan.boundary)
    assert first["rows_loaded"] - first["rows_trimmed"] == len(reply.plan.history_ids) + 1
    assert first["tokens_before"] > first["budget"] >= first["tokens_after"]
    assert first["memories_in"] == [{"id": new.id, "reason": "relevant", "method": "user-confirmed", "source_ids": ()}]
    assert {"id": old.id, "reason": "superseded"} in json.loads(caplog.records[0].getMessage())["left_out"]


def test_a_violated_invariant_is_logged_by_name(open_keeper, database, caplog):
    (keeper := open_keeper()).user("ada").conversation("c").send("Hello")
    sql(database, "DELETE FROM tk_events WHERE kind = 'usage'")
    keeper.verify()
    assert "exactly_once" in [record.turnkeeper["invariant"] for record in caplog.records]


def traced(number, barrier, database):
    """In a process of its own, since a provider is set once."""
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    spans, reader, records, provider = InMemorySpanExporter(), InMemoryMetricReader(), [], TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    metrics.set_meter_provider(MeterProvider([reader]))
    logger, handler = logging.getLogger("turnkeeper"), logging.Handler()
    handler.emit = lambda record: records.append(f"{record.getMessage()} {vars(record)}")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)

    model = ScriptedModel("Juniperus is fine", ValueError("Juniperus"))
    extractor = Mind(ValueError("Juniperus"), "Juniperus {")
    with Keeper(database, model=model, memory_model=extractor, backoff=[0, 0], background=False) as keeper:
        chat = keeper.user("ada").conversation("c")
        with trace.get_tracer("app").start_as_current_span("request"):
            list(chat.stream("My fern is called Juniperus."))
        keeper.settle()
        with pytest.raises(ValueError, match="Juniperus"):
            chat.send("Is Juniperus a fern?")
    return (
        [json.loads(span.to_json()) for span in spans.get_finished_spans()],
        reader.get_metrics_data().to_json(),
        records,
    )


def test_a_trace_follows_a_turn_into_its_job_and_holds_no_text(database):
    ((spans, measures, records),) = in_processes(traced, 1, database)
    trace_id = next(span["context"]["trace_id"] for span in spans if span["name"] == "request")
    names = {span["context"]["span_id"]: span["name"].removeprefix("turnkeeper.") for span in spans}
    edges = {
        (names.get(s["parent_id"]), names[s["context"]["span_id"]])
        for s in spans
        if s["context"]["trace_id"] == trace_id
    }
    assert {
        ("request", "turn"),
        ("turn", "transaction"),
        ("turn", "model"),
        ("transaction", "job"),
        ("job", "model"),
    } <= edges
    assert all(f"turnkeeper.{name}" in measures for name in ("turn.duration", "job.duration", "model.tokens", "claims"))
    calls = [span["attributes"] for span in spans if span["name"] == "turnkeeper.model"]
    assert {(each["gen_ai.operation.name"], bool(each["gen_ai.request.model"])) for each in calls} == {("chat", True)}
    assert (trace_id[2:] in records[0], len(records), "Juniperus" in f"{spans} {measures} {records}") == (
        True,
        4,
        False,
    )
