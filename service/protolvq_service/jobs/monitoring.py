"""Reads the log for the monitor, and for the workers' own watch on drift."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from protolvq.dataset.reading import counted
from protolvq.errors import DamagedModelError, InvalidInputError, listing
from protolvq.evaluation.drift import drift
from protolvq.evaluation.monitor import (
    Logged,
    drift_in_all,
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

# Beyond about this many entries, drift and outcomes are judged on a sample.
_MOST_FOR_DRIFT = 5000
_MOST_OUTCOMES = 50_000
_MOST_PERIODS = 400
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_MOST_DAYS_IN = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}

_WATCHED_DAYS = 30
# How many tests the watch corrects for. A window that slides is looked at far more
# often than twelve times a year, though the looks overlap.
_LOOKS = 100
# The watch's period is this many times as long as its last check took, within these
# bounds. So however large the logs, it takes a small part of the worker's time.
_PERIOD_PER_CHECK_SECOND = 20
_SHORTEST_PERIOD_SECONDS = 5
_LONGEST_PERIOD_SECONDS = 600


def _as_logged(
    bundle: Bundle, rows: Sequence[sa.Row[*tuple[Any, ...]]], bins: Sequence[bytes] = ()
) -> Logged:
    """Turn rows of the log into arrays."""
    classes = bundle.model.classes
    code_of = {name: code for code, name in enumerate(bundle.known_labels)}
    reference = bundle.evidence.reference
    n_signals = len(reference.names) if reference else 0
    answers = (orjson.loads(row.answer) for row in rows)
    shares = [list(answer["responsibilities"].values()) for answer in answers]
    flat_bins = np.frombuffer(b"".join(bins), np.uint8)
    return Logged(
        ids=np.array([row.object_id for row in rows], object),
        responsibilities=np.array(shares).reshape(len(rows), len(classes)),
        outlier=np.array([row.reason == "outlier" for row in rows], bool),
        bins=flat_bins.reshape(len(bins), n_signals),
        seen=np.array([row.seen or 0 for row in rows], np.int64),
        truth=np.array([code_of.get(row.label, -1) for row in rows], np.int64),
        times=np.array([row.followed for row in rows], np.float64),
    )


def _drift_sample(store: Store, bundle: Bundle, window: Window, count: int) -> Logged:
    """Sample the complete answers among a window's `count` entries.

    An object that was sent again and again with the same data counts once.
    """
    distinct: dict[object, sa.Row[*tuple[Any, ...]]] = {}
    for position, row in enumerate(store.log.sample(window, count, _MOST_FOR_DRIFT)):
        if row.reason == "incomplete":
            continue
        has_id = row.object_id is not None
        key = (row.object_id, row.bins or row.answer) if has_id else position
        # Only one of an object's answers has its outcome.
        if key not in distinct or row.label is not None:
            distinct[key] = row
    rows = list(distinct.values())
    return _as_logged(bundle, rows, bins=[row.bins for row in rows])


def _period_start(moment: datetime, period: PeriodName) -> datetime:
    """Give the start of the calendar period that holds this moment."""
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "day":
        return day
    if period == "week":
        return day - timedelta(days=day.weekday())
    months_into_period = (day.month - 1) % _MONTHS_IN[period]
    return day.replace(month=day.month - months_into_period, day=1)


def _period_edges(first: float, last: float, period: PeriodName) -> list[datetime]:
    """Give the edges of the calendar periods that cover these two times."""
    # From a period's start, this step always lands within the next period.
    step = timedelta(days=_MOST_DAYS_IN[period])
    edges = [_period_start(datetime.fromtimestamp(first, UTC), period)]
    while edges[-1].timestamp() <= last:
        edges.append(_period_start(edges[-1] + step, period))
        if len(edges) > _MOST_PERIODS + 1:
            raise InvalidInputError(
                f"period: that makes more than {_MOST_PERIODS}. "
                "Choose a longer one, or set since."
            )
    return edges


def _sum_up(
    store: Store,
    bundle: Bundle,
    window: Window,
    *,
    span: tuple[datetime | None, datetime | None],
    looks: int,
) -> Period:
    """Give the figures of one `window`, labelled with `span`."""
    n_entries, n_unclassified = store.log.counts(window)
    sample = _drift_sample(store, bundle, window, n_entries)
    n_outcomes, rows = store.log.with_outcomes(
        window,
        bundle.known_labels,
        _MOST_OUTCOMES,
        with_times=bundle.endpoint is not None,
    )
    outcomes = outcome_figures(bundle, n_outcomes, _as_logged(bundle, rows), sample)
    counts = (n_entries, n_unclassified)
    return period_figures(bundle, span, counts, sample, outcomes, looks)


def _validated(store: Store, pinned: Ref) -> Validated | None:
    """Give what validation showed: at the version's threshold, where that is known."""
    report = store.registry.report(pinned)
    if not report:
        return None
    return Validated.model_validate(dict(report) | dict(report.at_threshold or ()))


def _other_versions(store: Store, window: Window) -> dict[str, int]:
    """Count the answers that a name's other versions gave in the same time."""
    counts = {}
    for number in store.registry.version_numbers(window.name):
        if number != window.version:
            n_entries, _ = store.log.counts(window._replace(version=number))
            if n_entries:
                counts[f"{window.name}:{number}"] = n_entries
    return counts


def _change_of_version(ref: Ref, pinned: str, others: dict[str, int]) -> list[str]:
    if not others:
        return []
    n_answers = counted(sum(others.values()), "answer")
    return [
        f"{ref} now means {pinned}, and only that version is counted here. In this "
        f"time the log also has {n_answers} of {listing(others)}. Ask for a version by "
        "that name to see its own."
    ]


def _warnings(
    name: str, total: Period, validated: Validated | None, *, is_logged: bool
) -> list[str]:
    warnings = []
    if total.drift.detected:
        warnings.append(total.drift.statement)
    warnings += shortfalls(total.outcomes.report, validated)
    if not is_logged:
        warnings.append(f"The log of {name} is off, so new answers are not counted.")
    return warnings + total.outcomes.warnings


def monitor(
    store: Store,
    ref: Ref,
    since: datetime | None,
    until: datetime | None,
    period: PeriodName,
) -> Monitor:
    """Sum up a version's log, in all and for each calendar period."""
    version, bundle = store.models.find(ref)
    number = int(version.ref.partition(":")[2])
    start = max(since.timestamp() if since else 0, store.log.kept_since(ref.name))
    end = until.timestamp() if until else math.inf
    whole = Window(ref.name, number, start, end)
    time_range = store.log.time_range(whole)
    edges = _period_edges(*time_range, period) if time_range else []
    sum_up = partial(_sum_up, store, bundle, looks=len(edges))

    periods = []
    for first, last in pairwise(edges):
        window = whole._replace(
            since=max(start, first.timestamp()), until=min(end, last.timestamp())
        )
        periods.append(sum_up(window, span=(first, last)))
    if len(periods) == 1:
        total = periods[0].model_copy(update={"since": since, "until": until})
    else:
        total = sum_up(whole, span=(since, until))
        total.drift = drift_in_all(total.drift, periods, period)

    validated = _validated(store, Ref.parse(version.ref))
    others = _other_versions(store, whole) if ref.version is None else {}
    warnings = _change_of_version(ref, version.ref, others)
    warnings += _warnings(ref.name, total, validated, is_logged=version.is_logged)
    return Monitor(
        model=version.ref,
        other_versions=others,
        logging=version.is_logged,
        period=period,
        periods=periods,
        validation=validated,
        warnings=warnings,
        **dict(total),
    )


class DriftWatch:
    """A routine that tests the last 30 days of each logged version for drift."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._next_check_at = 0.0
        # For each version, the times of the first and last entry at its last test.
        self._tested: dict[tuple[str, int], tuple[float, float] | None] = {}

    def _test(self, window: Window) -> None:
        store = self._store
        _, bundle = store.models.find(Ref(window.name, window.version))
        n_entries, _ = store.log.counts(window)
        sample = _drift_sample(store, bundle, window, n_entries)
        result = drift(bundle, sample.responsibilities, sample.bins, _LOOKS)
        store.log.note_drift(window.name, window.version, result)

    def check(self) -> None:
        """Test the versions whose last 30 days have changed since their last test."""
        log = self._store.log
        for name, number in log.versions():
            since = max(time.time() - _WATCHED_DAYS * DAY, log.kept_since(name))
            window = Window(name, number, since, until=math.inf)
            time_range = log.time_range(window)
            key = (name, number)
            if key in self._tested and self._tested[key] == time_range:
                continue
            with suppress(NotFoundError, DamagedModelError):
                self._test(window)
            self._tested[key] = time_range

    def __call__(self) -> None:
        started = time.monotonic()
        if started < self._next_check_at:
            return
        self.check()
        duration = time.monotonic() - started
        period = min(_PERIOD_PER_CHECK_SECOND * duration, _LONGEST_PERIOD_SECONDS)
        self._next_check_at = started + max(_SHORTEST_PERIOD_SECONDS, period)
