"""The engine's measurements and its backlog of jobs, in Prometheus's format."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.keeper import Keeper
from turnkeeper.engine.core import telemetry
from turnkeeper.store import jobs
from turnkeeper.store.database import Mode

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_TOKENS = 250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000
_registry = CollectorRegistry()


class Metrics:
    def __init__(self, keeper: Keeper) -> None:
        self._engine = keeper._engine
        if _observe not in telemetry.listeners:
            _metrics()
            telemetry.listeners.append(_observe)

    def render(self) -> bytes:
        """With several worker processes, each writes its measurements to a folder that all of them read."""
        measured = _registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            MultiProcessCollector(measured := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(measured) + generate_latest(self)

    arender = delegate(render)

    def collect(self) -> Iterator[Metric]:
        with self._engine.db.raw(Mode.READ) as raw:
            backlog = jobs.backlog(raw)
        counts = GaugeMetricFamily("turnkeeper_jobs", "Jobs that are not done.", labels=["kind", "status"])
        lags = GaugeMetricFamily("turnkeeper_job_lag_seconds", "How long the oldest job has been due.", labels=["kind"])
        longest = dict.fromkeys(self._engine.worker.kinds, 0.0)
        for kind, status, count, lag in backlog:
            counts.add_metric([kind, status], count)
            longest[kind] = max(longest.get(kind, 0), lag)
        for kind, lag in longest.items():
            lags.add_metric([kind], lag)
        yield from (counts, lags)


def _observe(name: str, value: float, attributes: dict[str, str]) -> None:
    metric = _metrics()[name]
    labelled = metric.labels(**attributes) if attributes else metric
    labelled.inc(value) if isinstance(labelled, Counter) else labelled.observe(value)


@cache
def _metrics() -> dict[str, Counter | Histogram]:
    made: dict[str, Counter | Histogram] = {}
    for name, (unit, description, labels, is_a_sum) in telemetry.METRICS.items():
        spelt = name.replace(".", "_") + "_seconds" * (unit == "s")
        if is_a_sum:
            made[name] = Counter(spelt, description, labels, registry=_registry)
        else:
            buckets = telemetry.SECONDS if unit == "s" else _TOKENS
            made[name] = Histogram(spelt, description, labels, registry=_registry, buckets=buckets)
    return made
