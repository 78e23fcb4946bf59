"""The monitor's page."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from protolvq.evaluation.monitor_types import IMPLIED_ASSUMES, Monitor

from protolvq_service.pages.canvas import (
    COOL,
    INK,
    MUTED,
    STYLE,
    UNIT,
    WARM,
    Key,
    Plot,
    colour,
    finish,
    new_axes,
)
from protolvq_service.pages.render import render
from protolvq_service.pages.wording import short_names

_MOST_TICKS = 4
# Whole dates are longer than the names of months, so fewer fit.
_MOST_DATE_TICKS = 3
_MOST_LINES = 6
_DRIFT = Key("drift", "#fbe3d3", "■")


def render_monitor(monitor: Monitor, kind: str) -> str:
    """Give `/models/{ref}/monitor.html`, for a model of this kind of input."""
    drifted = set(monitor.drift.features)
    for period in monitor.periods:
        drifted.update(period.drift.features)
    short = short_names(drifted) if kind == "abundances" else {}

    plots = {}
    with mpl.rc_context(STYLE):
        if monitor.periods:
            plots["volume"] = _volume(monitor)
            plots["labels"] = _labels(monitor)
            plots["accuracy"] = _accuracy(monitor)
        if any(period.drift.detected for period in monitor.periods):
            plots["shifts"] = _shifts(monitor, short)
    return render(
        "monitor.html",
        home="../../",
        monitor=monitor,
        plots=plots,
        short=short,
        has_peaks=kind == "spectra" and bool(drifted),
        assumes=IMPLIED_ASSUMES,
        period_name=period_name,
    )


def period_name(start: datetime | None, period: str) -> str:
    """Write a period as briefly as tells it from the next."""
    assert start is not None
    names = {
        "year": f"{start:%Y}",
        "quarter": f"{start:%Y} Q{(start.month + 2) // 3}",
        "month": f"{start:%Y-%m}",
    }
    return names.get(period, f"{start:%Y-%m-%d}")


def _over_time(monitor: Monitor, y_label: str) -> Axes:
    """Start a plot with a place for each period, shaded where there was drift."""
    periods = monitor.periods
    axes = new_axes("", y_label)
    most_ticks = _MOST_DATE_TICKS if monitor.period in ("day", "week") else _MOST_TICKS
    ticks = range(0, len(periods), math.ceil(len(periods) / most_ticks))
    names = [period_name(periods[tick].since, monitor.period) for tick in ticks]
    axes.set_xticks(ticks, names)
    for place, period in enumerate(periods):
        if period.drift.detected:
            axes.axvspan(place - 0.5, place + 0.5, color=_DRIFT.colour, lw=0, zorder=0)
    axes.set_xlim(-0.5, len(periods) - 0.5)
    return axes


def _add_line(axes: Axes, values: Sequence[float | None], key: Key) -> None:
    """Draw one value for each period, in the style of its key. None leaves a gap."""
    style = "o--" if key.sign == "╍" else "o-"
    axes.plot(np.array(values, float), style, color=key.colour, ms=3.5, lw=1.2)


def _volume(monitor: Monitor) -> Plot:
    """Draw how many answers were given, and how many have an outcome."""
    axes = _over_time(monitor, "Number")
    places = range(len(monitor.periods))
    answers = [period.predictions for period in monitor.periods]
    outcomes = [period.outcomes.count for period in monitor.periods]
    axes.bar(places, answers, width=0.6, color=MUTED)
    axes.bar(places, outcomes, width=0.6, color=COOL)
    legend = [Key("answers", MUTED, "■"), Key("with an outcome", COOL, "■"), _DRIFT]
    return finish(axes, legend)


def _labels(monitor: Monitor) -> Plot:
    """Draw the shares of the commonest labels, and of unclassified answers."""
    periods = monitor.periods
    axes = _over_time(monitor, "Share of answers")
    commonest = sorted(monitor.labels, key=lambda name: -monitor.labels[name])
    legend = []
    for code, name in enumerate(commonest[:_MOST_LINES]):
        shares = [
            period.labels[name] if period.predictions else None for period in periods
        ]
        key = Key(name, colour(code))
        _add_line(axes, shares, key)
        legend.append(key)
    unclassified = Key("unclassified", INK, "╍")
    _add_line(axes, [period.unclassified_rate for period in periods], unclassified)
    axes.set_ylim(UNIT)
    return finish(axes, [*legend, unclassified, _DRIFT])


def _accuracy(monitor: Monitor) -> Plot:
    """Draw the accuracy: as implied, by the outcomes, and in validation."""
    axes = _over_time(monitor, "Accuracy")
    implied = Key("implied", WARM, "╍")
    _add_line(axes, [period.implied_accuracy for period in monitor.periods], implied)
    legend = [implied]

    for place, period in enumerate(monitor.periods):
        report = period.outcomes.report
        if report and report.accuracy.value is not None:
            interval = np.array([report.accuracy.low, report.accuracy.high], float)
            axes.plot([place, place], interval, color=COOL, lw=1)
            axes.plot(place, report.accuracy.value, "o", color=COOL, ms=5)
    if monitor.outcomes.count:
        legend.append(Key("by the outcomes, with its range", COOL, "●"))

    if monitor.validation and monitor.validation.accuracy.value is not None:
        axes.axhline(monitor.validation.accuracy.value, color=INK, lw=1)
        legend.append(Key("in validation", INK))
    # The axis always reaches down to a half.
    bottom, _ = axes.get_ylim()
    axes.set_ylim(min(0.48, bottom), 1.02)
    return finish(axes, [*legend, _DRIFT])


def _shifts(monitor: Monitor, short: Mapping[str, str]) -> Plot:
    """Draw the shifts of the features that drifted most recently."""
    periods = monitor.periods
    axes = _over_time(monitor, "Shift, in standard deviations")
    drifted = [name for period in reversed(periods) for name in period.drift.features]
    names = list(dict.fromkeys(drifted))[:_MOST_LINES]
    # Reversed, so that the first shift of a name is the one that stays.
    sizes_by_period = [
        {shift.name: shift.size for shift in reversed(period.drift.shifts)}
        for period in periods
    ]
    legend = []
    for code, name in enumerate(names):
        key = Key(short.get(name, name), colour(code))
        _add_line(axes, [sizes.get(name) for sizes in sizes_by_period], key)
        legend.append(key)
    axes.axhline(0, color=INK, lw=0.8)
    return finish(axes, [*legend, _DRIFT])
