"""Prometheus metrics. Requests are this process's; jobs come from the database, so every API reports the same."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import JobStatus
from protolvq_service.store import Store

_REQUEST_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_JOB_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 21600, 1e12)


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = registry = CollectorRegistry(auto_describe=False)
        requests = Counter("protolvq_requests", "Requests answered", ["method", "route", "status"], registry=registry)
        latency = Histogram(
            "protolvq_request_duration_seconds",
            "Time to answer",
            ["route"],
            registry=registry,
            buckets=_REQUEST_SECONDS,
        )
        predictions = Counter("protolvq_predictions", "Objects scored", ["model"], registry=registry)
        unclassified = Counter(
            "protolvq_unclassified", "Objects left unclassified", ["model", "reason"], registry=registry
        )
        self._requests, self._latency = cache(requests.labels), cache(latency.labels)

        @cache
        def counters(ref: str) -> tuple[Counter, dict[str, Counter]]:
            return predictions.labels(ref), {why: unclassified.labels(ref, why) for why in ("ambiguous", "outlier")}

        self._counters = counters
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._latency(route).observe(seconds)

    def count_predictions(self, ref: str, reasons: list[str | None]) -> None:
        scored, unclassified = self._counters(ref)
        scored.inc(len(reasons))
        if any(reasons):
            for reason, counter in unclassified.items():
                counter.inc(reasons.count(reason))

    def collect(self) -> Iterator[Metric]:
        with suppress(UnavailableError):
            counts, buckets, seconds = self._store.jobs.statistics(_JOB_SECONDS)
            jobs = GaugeMetricFamily("protolvq_jobs", "Jobs by status", labels=["status"])
            for status in get_args(JobStatus):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            yield GaugeMetricFamily("protolvq_queue_length", "Jobs waiting", counts.get("queued", 0))
            yield GaugeMetricFamily("protolvq_workers", "Workers alive", len(self._store.heartbeats.living_workers()))
            bounds = [*map(str, _JOB_SECONDS[:-1]), "+Inf"]
            yield HistogramMetricFamily(
                "protolvq_job_duration_seconds",
                "From start to end",
                list(zip(bounds, buckets, strict=True)),
                seconds,
            )

    def render(self) -> bytes:
        return generate_latest(self._registry)
