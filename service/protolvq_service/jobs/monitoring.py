"""Reads the log for the monitor, and for the workers' own watch on drift."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from protolvq.errors import DamagedModelError, InvalidInputError
from protolvq.evaluation.drift import drift
from protolvq.evaluation.monitor import (
    Logged,
    outcome_figures,
    period_figures,
    shortfalls,
)
from protolvq.evaluation.monitor_types import Monitor, Period, Validated
from protolvq.model.bundle import Bundle

from protolvq_service.errors import NotFoundError
from protolvq_service.schemas.in_use import PeriodName
from protolvq_service.store import Store
from protolvq_service.store.prediction_log import DAY, Window
from protolvq_service.store.registry import Ref

_MOST_FOR_DRIFT, _MOST_OUTCOMES, _MOST_PERIODS = 5000, 50_000, 400
_WATCHED_DAYS = 30
# A window that slides is looked at far more often than twelve times a year, though the looks overlap.
_LOOKS = 100
_SECONDS_BETWEEN_CHECKS = 5


def _logged(
    bundle: Bundle, rows: Sequence[sa.Row[*tuple[Any, ...]]], bins: Sequence[bytes] = ()
) -> Logged:
    classes = bundle.model.classes
    shares = [
        list(orjson.loads(row.answer)["responsibilities"].values()) for row in rows
    ]
    codes = {name: code for code, name in enumerate(classes)}
    width = len(bundle.evidence.reference.names) if bundle.evidence.reference else 0
    return Logged(
        np.array(shares).reshape(len(rows), len(classes)),
        np.array([row.reason == "outlier" for row in rows], bool),
        np.frombuffer(b"".join(bins), np.uint8).reshape(len(bins), width),
        np.array([codes.get(row.label, -1) for row in rows], np.int64),
    )


def _sample(store: Store, bundle: Bundle, window: Window, count: int) -> Logged:
    """One sample that was sent again and again must not pass for many."""
    rows = (
        row
        for row in store.log.sample(window, count, _MOST_FOR_DRIFT)
        if row.reason != "incomplete"
    )
    distinct = {
        place if row.object_id is None else (row.object_id, row.bins or row.answer): row
        for place, row in enumerate(rows)
    }
    return _logged(
        bundle, list(distinct.values()), [row.bins for row in distinct.values()]
    )


def _period_start(moment: datetime, period: PeriodName) -> datetime:
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if period in ("day", "week"):
        return day - timedelta(days=day.weekday() * (period == "week"))
    months = {"month": 1, "quarter": 3, "year": 12}[period]
    return day.replace(month=day.month - (day.month - 1) % months, day=1)


def _edges(first: float, last: float, period: PeriodName) -> list[datetime]:
    longest = timedelta(
        days={"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}[period]
    )
    edges = [_period_start(datetime.fromtimestamp(first, UTC), period)]
    while edges[-1].timestamp() <= last:
        edges.append(_period_start(edges[-1] + longest, period))
        if len(edges) > _MOST_PERIODS + 1:
            raise InvalidInputError(
                f"period: that makes more than {_MOST_PERIODS}. Choose a longer one, or set since."
            )
    return edges


def monitor(
    store: Store,
    ref: Ref,
    since: datetime | None,
    until: datetime | None,
    period: PeriodName,
) -> Monitor:
    """Sum up a version's log."""
    (version, bundle), log = store.models.find(ref), store.log
    start = max(since.timestamp() if since else 0, log.kept_since(ref.name))
    end = until.timestamp() if until else math.inf
    whole = Window(ref.name, int(version.ref.partition(":")[2]), start, end)
    edges = _edges(*ends, period) if (ends := log.ends(whole)) else []

    def figures(
        window: Window, span: tuple[datetime | None, datetime | None]
    ) -> Period:
        counts = log.counts(window)
        some = _sample(store, bundle, window, counts[0])
        count, rows = log.with_outcomes(
            window, whole, bundle.model.classes, _MOST_OUTCOMES
        )
        known = outcome_figures(bundle, count, _logged(bundle, rows), some)
        return period_figures(bundle, span, counts, some, known, len(edges))

    periods = [
        figures(
            whole._replace(
                since=max(start, first.timestamp()), until=min(end, last.timestamp())
            ),
            (first, last),
        )
        for first, last in pairwise(edges)
    ]
    total = (
        periods[0].model_copy(update={"since": since, "until": until})
        if len(periods) == 1
        else figures(whole, (since, until))
    )
    # Months without drift would hide what has only just begun.
    if periods and periods[-1].drift.detected and not total.drift.detected:
        total.drift = periods[-1].drift.model_copy(
            update={"statement": f"In the last {period}: {periods[-1].drift.statement}"}
        )
    report = store.registry.report(Ref.parse(version.ref))
    validated = (
        Validated.model_validate(dict(report) | dict(report.at_threshold or ()))
        if report
        else None
    )
    warnings = [total.drift.statement] * total.drift.detected + shortfalls(
        total.outcomes.report, validated
    )
    warnings += [f"The log of {ref.name} is off, so new answers are not counted."] * (
        not version.is_logged
    )
    return Monitor(
        model=version.ref, logging=version.is_logged, period=period, periods=periods, validation=validated,
        warnings=warnings + total.outcomes.warnings, **dict(total),
    )  # fmt: skip


class DriftWatch:
    """A chore: judges the last 30 days of each logged version, whenever those have changed."""

    def __init__(self, store: Store) -> None:
        self._store, self._next_at, self._seen = (
            store,
            0.0,
            dict[tuple[str, int], object](),
        )

    def check(self) -> None:
        """Judge now."""
        store = self._store
        for name, number in store.log.versions():
            window = Window(
                name,
                number,
                max(time.time() - _WATCHED_DAYS * DAY, store.log.kept_since(name)),
                math.inf,
            )
            if (ends := store.log.ends(window)) != self._seen.get(
                (name, number), False
            ):
                with suppress(NotFoundError, DamagedModelError):
                    bundle = store.models.find(Ref(name, number))[1]
                    some = _sample(store, bundle, window, store.log.counts(window)[0])
                    store.log.note_drift(
                        name,
                        number,
                        drift(bundle, some.responsibilities, some.bins, _LOOKS),
                    )
                self._seen[name, number] = ends

    def __call__(self) -> None:
        if (started := time.monotonic()) >= self._next_at:
            self.check()
            # However large the logs, this takes a small part of the worker's time.
            self._next_at = started + max(
                _SECONDS_BETWEEN_CHECKS, min(20 * (time.monotonic() - started), 600)
            )
