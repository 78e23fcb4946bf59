"""Prometheus metrics.

Requests and predictions are this process's own. Jobs, workers and drift come from the
database, and so are the same for every API process.
"""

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
from protolvq_service.store.job_records import JobStatistics

# The upper bounds of the histograms' buckets. The jobs' last one stands for infinity.
_REQUEST_SECONDS = (
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60,
)  # fmt: skip
_JOB_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 21600, 1e12)


def _jobs_gauge(by_status: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily("protolvq_jobs", "Jobs by status", labels=["status"])
    for status in get_args(JobStatus):
        gauge.add_metric([status], by_status.get(status, 0))
    return gauge


def _drift_gauge(states: Mapping[str, bool]) -> Metric:
    gauge = GaugeMetricFamily(
        "protolvq_drift_detected",
        "1 where the last 30 days show drift",
        labels=["model"],
    )
    for ref, detected in states.items():
        gauge.add_metric([ref], detected)
    return gauge


def _durations_histogram(jobs: JobStatistics) -> Metric:
    bounds = [*map(str, _JOB_SECONDS[:-1]), "+Inf"]
    return HistogramMetricFamily(
        "protolvq_job_duration_seconds",
        "From start to end",
        buckets=list(zip(bounds, jobs.within_bounds, strict=True)),
        sum_value=jobs.total_seconds,
    )


class _DatabaseCollector(Collector):
    """The metrics that are read from the database. An outage leaves them out."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with suppress(UnavailableError):
            jobs = self._store.jobs.statistics(_JOB_SECONDS)
            yield _jobs_gauge(jobs.by_status)
            n_queued = jobs.by_status.get("queued", 0)
            yield GaugeMetricFamily("protolvq_queue_length", "Jobs waiting", n_queued)
            n_workers = len(self._store.heartbeats.living_workers())
            yield GaugeMetricFamily("protolvq_workers", "Workers alive", n_workers)
            yield _drift_gauge(self._store.log.drift_states())
            yield _durations_histogram(jobs)


class Metrics:
    """All metrics of one API process."""

    def __init__(self, store: Store) -> None:
        registry = CollectorRegistry(auto_describe=False)
        self._registry = registry
        ProcessCollector(registry=registry)
        registry.register(_DatabaseCollector(store))
        requests = Counter(
            "protolvq_requests",
            "Requests answered",
            ["method", "route", "status"],
            registry=registry,
        )
        durations = Histogram(
            "protolvq_request_duration_seconds",
            "Time to answer",
            ["route"],
            registry=registry,
            buckets=_REQUEST_SECONDS,
        )
        self._scored = Counter(
            "protolvq_predictions", "Objects scored", ["model"], registry=registry
        )
        self._unclassified = Counter(
            "protolvq_unclassified",
            "Objects left unclassified",
            ["model", "reason"],
            registry=registry,
        )
        # Each labelled series is looked up once, as prometheus-client advises for hot
        # paths.
        self._request_series = cache(requests.labels)
        self._duration_series = cache(durations.labels)
        self._model_series = cache(self._new_model_series)

    def _new_model_series(self, ref: str) -> tuple[Counter, dict[Reason, Counter]]:
        """Give a version's counters: of all objects, and of the unclassified ones."""
        scored = self._scored.labels(ref)
        # Every reason starts at zero, or its first occurrence would not show as a rise.
        by_reason = {
            reason: self._unclassified.labels(ref, reason)
            for reason in get_args(Reason)
        }
        return scored, by_reason

    def count_request(
        self, method: str, route: str, status: int, seconds: float
    ) -> None:
        """Count a request that has been answered."""
        self._request_series(method, route, status).inc()
        self._duration_series(route).observe(seconds)

    def count_predictions(
        self, ref: str, rows: int, unclassified: Mapping[Reason, int]
    ) -> None:
        """Count the objects that a version scored, and those it left unclassified."""
        scored, by_reason = self._model_series(ref)
        scored.inc(rows)
        for reason, count in unclassified.items():
            by_reason[reason].inc(count)

    def render(self) -> bytes:
        """Give all metrics in Prometheus's text format. This reads the database."""
        return generate_latest(self._registry)
