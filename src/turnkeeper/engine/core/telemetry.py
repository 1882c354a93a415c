"""OpenTelemetry spans and metrics. They hold ids, counts and codes, never text.

Nothing here imports OpenTelemetry or starts a span until the application has imported its SDK. Without the SDK there is
nowhere to report to, so that cost would be wasted.
"""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from turnkeeper.domain.errors import cause_of
from turnkeeper.domain.records import Usage

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_NAME = "turnkeeper"
_NO_SPAN = nullcontext()


class Measure(NamedTuple):
    unit: str
    description: str
    labels: tuple[str, ...] = ()
    is_a_sum: bool = False


METRICS = {
    "turnkeeper.turn.duration": Measure("s", "From a turn's start to its end.", ("outcome",)),
    "turnkeeper.prompt.tokens": Measure("{token}", "The size of each committed turn's prompt."),
    "turnkeeper.job.duration": Measure("s", "One step of a background job.", ("kind", "outcome")),
    "turnkeeper.model.tokens": Measure("{token}", "Tokens of model calls.", ("model", "purpose", "kind"), True),
    "turnkeeper.claims": Measure("{claim}", "Claims that were judged and logged.", ("verdict",), True),
}
listeners: list[Callable[[str, float, dict[str, str]], None]] = []
"""Each is given every measurement in this process: its name, value and attributes."""
SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60


def start(name: str, parent: str | None = None, **attributes: Any) -> Span | None:
    """Start a span. `parent` is a W3C traceparent, which links a job to the turn that queued it."""
    if (tracer := _tracer()) is None:
        return None
    context = _propagator().extract({"traceparent": parent}) if parent else None
    return tracer.start_span(f"{_NAME}.{name}", context, attributes=_prefixed(attributes))


def within(span: Span | None) -> AbstractContextManager[object]:
    if span is None:
        return _NO_SPAN
    from opentelemetry.trace import use_span

    # An exception's message may quote the conversation.
    return use_span(span, record_exception=False, set_status_on_exception=False)


def end(span: Span | None, cause: str | None = None, **attributes: Any) -> None:
    if span is not None:
        from opentelemetry.trace import StatusCode

        span.set_attributes(_prefixed(attributes))
        if cause:
            span.set_status(StatusCode.ERROR, cause)
        span.end()


def span(name: str, parent: str | None = None, **attributes: Any) -> AbstractContextManager[object]:
    return _NO_SPAN if _tracer() is None else _spanning(start(name, parent, **attributes))


def step(name: str, **attributes: Any) -> AbstractContextManager[object]:
    """A span that is recorded only inside another span. An idle worker's polling would otherwise fill the traces."""
    return span(name, **attributes) if trace_id() else _NO_SPAN


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    if _tracer():
        _propagator().inject(carrier)
    return carrier.get("traceparent")


def trace_id() -> str | None:
    if _tracer() is None:
        return None
    context = sys.modules["opentelemetry.trace"].get_current_span().get_span_context()
    return f"{context.trace_id:032x}" if context.is_valid else None


def measure(name: str, value: float, **attributes: str) -> None:
    name = f"{_NAME}.{name}"
    for listener in listeners:
        listener(name, value, attributes)
    if "opentelemetry.sdk.metrics" in sys.modules:
        _recorder(name)(value, attributes)


def model_call(name: str) -> AbstractContextManager[object]:
    """A step with the `gen_ai.*` attributes of OpenTelemetry's conventions. Call `answered` within it."""
    if not trace_id() or (started := start("model", model=name)) is None:
        return _NO_SPAN
    provider, _, model = name.partition(":")
    provider = {"responses": "openai"}.get(provider, provider) if model else "_OTHER"
    attributes = {"operation.name": "chat", "provider.name": provider, "request.model": model or name}
    started.set_attributes({f"gen_ai.{key}": value for key, value in attributes.items()})
    return _spanning(started)


def answered(usage: Usage | None) -> None:
    if usage and trace_id():
        attributes = {
            "response.model": usage.model,
            "usage.input_tokens": usage.input_tokens,
            "usage.output_tokens": usage.output_tokens,
            "usage.cache_read.input_tokens": usage.cached_tokens,
            "usage.reasoning.output_tokens": usage.reasoning_tokens,
        }
        current = sys.modules["opentelemetry.trace"].get_current_span()
        current.set_attributes({f"gen_ai.{key}": value for key, value in attributes.items() if value is not None})


@contextmanager
def _spanning(started: Span | None) -> Iterator[None]:
    try:
        with within(started):
            yield
    except BaseException as error:
        end(started, cause_of(error))
        raise
    end(started)


def _tracer() -> Tracer | None:
    return _own_tracer() if "opentelemetry.sdk.trace" in sys.modules else None


@cache
def _own_tracer() -> Tracer:
    from opentelemetry.trace import get_tracer

    return get_tracer(_NAME)


@cache
def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


@cache
def _recorder(name: str) -> Any:
    from opentelemetry.metrics import get_meter

    meter, (unit, description, _, is_a_sum) = get_meter(_NAME), METRICS[name]
    if is_a_sum:
        return meter.create_counter(name, unit, description).add
    bounds = SECONDS if unit == "s" else None
    return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=bounds).record


def _prefixed(attributes: dict[str, Any]) -> dict[str, Any]:
    return {f"{_NAME}.{name}": value for name, value in attributes.items() if value is not None}


logger = logging.getLogger("turnkeeper")
