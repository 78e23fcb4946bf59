"""Prometheus metrics. Requests are this process's; jobs come from the database, so every API reports the same."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import JobStatus
from protolvq_service.store import Store

_REQUEST_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 1e12)
_JOB_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 21600, 1e12)
_REASONS = (None, "ambiguous", "outlier", "incomplete")


def _bounded(bounds: Sequence[float], counts: Iterable[int]) -> list[tuple[str, int]]:
    return list(zip([*map(str, bounds[:-1]), "+Inf"], counts, strict=True))


class Metrics(Collector):
    """Only the event loop counts, so plain tallies do; the library's locked counters cost 5% of a prediction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._requests: defaultdict[tuple[str, str, int], int] = defaultdict(int)
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(_REQUEST_SECONDS))
        self._reasons: defaultdict[str, dict[str | None, int]] = defaultdict(lambda: dict.fromkeys(_REASONS, 0))
        self._registry = CollectorRegistry(auto_describe=False)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests[method, route, status] += 1
        self._seconds[route] += seconds
        self._buckets[route][bisect_left(_REQUEST_SECONDS, seconds)] += 1

    def count_predictions(self, ref: str, reasons: Sequence[str | None]) -> None:
        counts = self._reasons[ref]
        for reason in reasons:
            counts[reason] += 1

    def collect(self) -> Iterator[Metric]:
        """Runs in a thread, so it reads copies of the tallies."""
        yield from self._request_metrics()
        yield from self._prediction_metrics()
        yield from self._job_metrics()

    def _request_metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("protolvq_requests", "Requests answered", labels=["method", "route", "status"])
        for (method, route, status), count in self._requests.copy().items():
            requests.add_metric([method, route, str(status)], count)
        latency = HistogramMetricFamily("protolvq_request_duration_seconds", "Time to answer", labels=["route"])
        for route, counts in self._buckets.copy().items():
            latency.add_metric([route], _bounded(_REQUEST_SECONDS, accumulate(counts)), self._seconds[route])
        yield from (requests, latency)

    def _prediction_metrics(self) -> Iterator[Metric]:
        scored = CounterMetricFamily("protolvq_predictions", "Objects scored", labels=["model"])
        flagged = CounterMetricFamily("protolvq_unclassified", "Objects left unclassified", labels=["model", "reason"])
        for ref, counts in self._reasons.copy().items():
            scored.add_metric([ref], sum(counts.values()))
            for reason in filter(None, _REASONS):
                flagged.add_metric([ref, reason], counts[reason])
        yield from (scored, flagged)

    def _job_metrics(self) -> Iterator[Metric]:
        with suppress(UnavailableError):
            counts, buckets, seconds = self._store.jobs.statistics(_JOB_SECONDS)
            jobs = GaugeMetricFamily("protolvq_jobs", "Jobs by status", labels=["status"])
            for status in get_args(JobStatus):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            yield GaugeMetricFamily("protolvq_queue_length", "Jobs waiting", counts.get("queued", 0))
            yield GaugeMetricFamily("protolvq_workers", "Workers alive", len(self._store.heartbeats.living_workers()))
            yield HistogramMetricFamily(
                "protolvq_job_duration_seconds", "From start to end", _bounded(_JOB_SECONDS, buckets), seconds
            )

    def render(self) -> bytes:
        return generate_latest(self._registry)
