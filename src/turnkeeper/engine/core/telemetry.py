"""OpenTelemetry spans and metrics. They hold ids, counts and codes, never text.

Nothing here imports OpenTelemetry or starts a span until the application has imported its SDK. Without the SDK there is
nowhere to report to, so that cost would be wasted.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import cause_of

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_NAME = "turnkeeper"
_NO_SPAN = nullcontext()
_METRICS = {
    "turnkeeper.turn.duration": ("s", "From a turn's start to its end, by outcome."),
    "turnkeeper.prompt.tokens": ("{token}", "The size of each committed turn's prompt."),
    "turnkeeper.job.duration": ("s", "One step of a background job, by kind and outcome."),
}
_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60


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
    if "opentelemetry.sdk.metrics" in sys.modules:
        _histogram(f"{_NAME}.{name}").record(value, attributes)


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
def _histogram(name: str) -> Any:
    from opentelemetry.metrics import get_meter

    unit, description = _METRICS[name]
    return get_meter(_NAME).create_histogram(
        name, unit, description, explicit_bucket_boundaries_advisory=_SECONDS if unit == "s" else None
    )


def _prefixed(attributes: dict[str, Any]) -> dict[str, Any]:
    return {f"{_NAME}.{name}": value for name, value in attributes.items() if value is not None}


logger = logging.getLogger("turnkeeper")
