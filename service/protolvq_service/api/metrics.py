"""Prometheus metrics. Requests are this process's; jobs and drift come from the database, as for every API."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from protolvq.answering.reply import Reason

from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import JobStatus
from protolvq_service.store import Store

_REQUEST_SECONDS = (
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.1,
    0.25,
    1,
    2.5,
    10,
    60,
)
_JOB_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 21600, 1e12)


class _Jobs(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with suppress(UnavailableError):
            counts, within, seconds = self._store.jobs.statistics(_JOB_SECONDS)
            jobs = GaugeMetricFamily(
                "protolvq_jobs", "Jobs by status", labels=["status"]
            )
            for status in get_args(JobStatus):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            yield GaugeMetricFamily(
                "protolvq_queue_length", "Jobs waiting", counts.get("queued", 0)
            )
            yield GaugeMetricFamily(
                "protolvq_workers",
                "Workers alive",
                len(self._store.heartbeats.living_workers()),
            )
            drift = GaugeMetricFamily(
                "protolvq_drift_detected",
                "1 where the last 30 days show drift",
                labels=["model"],
            )
            for ref, detected in self._store.log.drift_states().items():
                drift.add_metric([ref], detected)
            yield drift
            buckets = list(
                zip([*map(str, _JOB_SECONDS[:-1]), "+Inf"], within, strict=True)
            )
            yield HistogramMetricFamily(
                "protolvq_job_duration_seconds", "From start to end", buckets, seconds
            )


class Metrics:
    """Each labelled series is looked up once, as prometheus-client advises for hot paths."""

    def __init__(self, store: Store) -> None:
        registry = self._registry = CollectorRegistry(auto_describe=False)
        ProcessCollector(registry=registry)
        registry.register(_Jobs(store))
        self._requests = cache(
            Counter(
                "protolvq_requests",
                "Requests answered",
                ["method", "route", "status"],
                registry=registry,
            ).labels
        )
        self._seconds = cache(
            Histogram(
                "protolvq_request_duration_seconds",
                "Time to answer",
                ["route"],
                registry=registry,
                buckets=_REQUEST_SECONDS,
            ).labels
        )
        self._scored = Counter(
            "protolvq_predictions", "Objects scored", ["model"], registry=registry
        )
        self._flagged = Counter(
            "protolvq_unclassified",
            "Objects left unclassified",
            ["model", "reason"],
            registry=registry,
        )
        self._of_model = cache(self._model_series)

    def _model_series(self, ref: str) -> tuple[Counter, dict[Reason, Counter]]:
        # Every reason starts at zero, or its first occurrence would not show as a rise.
        return self._scored.labels(ref), {
            reason: self._flagged.labels(ref, reason) for reason in get_args(Reason)
        }

    def count_request(
        self, method: str, route: str, status: int, seconds: float
    ) -> None:
        self._requests(method, route, status).inc()
        self._seconds(route).observe(seconds)

    def count_predictions(
        self, ref: str, rows: int, unclassified: Mapping[Reason, int]
    ) -> None:
        scored, flagged = self._of_model(ref)
        scored.inc(rows)
        for reason, count in unclassified.items():
            flagged[reason].inc(count)

    def render(self) -> bytes:
        return generate_latest(self._registry)
