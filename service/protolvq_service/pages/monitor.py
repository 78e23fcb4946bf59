"""The monitor's page."""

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

_MOST_TICKS, _MOST_LABELS = 6, 6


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
    axes, periods = new_axes("", y_label), monitor.periods
    ticks = range(
        0,
        len(periods),
        -(-len(periods) // (_MOST_TICKS - 2 * (monitor.period in ("day", "week")))),
    )
    axes.set_xticks(
        ticks,
        [period_name(periods[tick].since, monitor.period) for tick in ticks],
        size=8,
    )
    for place in (place for place, each in enumerate(periods) if each.drift.detected):
        axes.axvspan(place - 0.5, place + 0.5, color=_DRIFT.colour, lw=0, zorder=0)
    axes.set_xlim(-0.5, len(periods) - 0.5)
    return axes


_DRIFT = Key("drift", "#fbe3d3", "■")


def _line(axes: Axes, values: Sequence[float | None], key: Key) -> Key:
    axes.plot(
        np.array(values, float),
        "o--" if key.sign == "╍" else "o-",
        color=key.colour,
        ms=3.5,
        lw=1.2,
    )
    return key


def _volume(monitor: Monitor) -> Plot:
    axes = _over_time(monitor, "Number")
    for counts, tint in (
        ([each.predictions for each in monitor.periods], MUTED),
        ([each.outcomes.count for each in monitor.periods], COOL),
    ):
        axes.bar(range(len(counts)), counts, 0.6, color=tint)
    return finish(
        axes, [Key("answers", MUTED, "■"), Key("with an outcome", COOL, "■"), _DRIFT]
    )


def _labels(monitor: Monitor) -> Plot:
    axes, periods = _over_time(monitor, "Share of answers"), monitor.periods
    legend = [
        _line(
            axes,
            [each.labels[name] if each.predictions else None for each in periods],
            Key(name, colour(code)),
        )
        for code, name in enumerate(
            sorted(monitor.labels, key=lambda name: -monitor.labels[name])[
                :_MOST_LABELS
            ]
        )
    ]
    legend.append(
        _line(
            axes,
            [each.unclassified_rate for each in periods],
            Key("unclassified", INK, "╍"),
        )
    )
    axes.set_ylim(UNIT)
    return finish(axes, [*legend, _DRIFT])


def _accuracy(monitor: Monitor) -> Plot:
    axes = _over_time(monitor, "Accuracy")
    legend = [
        _line(
            axes,
            [each.implied_accuracy for each in monitor.periods],
            Key("implied", WARM, "╍"),
        )
    ]
    for place, report in enumerate(each.outcomes.report for each in monitor.periods):
        if report:
            axes.plot(
                [place] * 2,
                np.array([report.accuracy.low, report.accuracy.high], float),
                color=COOL,
                lw=1,
            )
            axes.plot(place, report.accuracy.value or 0, "o", color=COOL, ms=5)
    legend += [Key("by the outcomes, with its range", COOL, "●")] * bool(
        monitor.outcomes.count
    )
    if monitor.validation and monitor.validation.accuracy.value is not None:
        axes.axhline(monitor.validation.accuracy.value, color=INK, lw=1)
        legend.append(Key("in validation", INK))
    axes.set_ylim(min(0.48, axes.get_ylim()[0]), 1.02)
    return finish(axes, [*legend, _DRIFT])


def _shifts(monitor: Monitor, short: Mapping[str, str]) -> Plot:
    axes, periods = (
        _over_time(monitor, "Shift, in standard deviations"),
        monitor.periods,
    )
    names = list(
        dict.fromkeys(
            name for each in reversed(periods) for name in each.drift.features
        )
    )[:_MOST_LABELS]
    sizes = [
        {shift.name: shift.size for shift in reversed(each.drift.shifts)}
        for each in periods
    ]
    legend = [
        _line(
            axes,
            [each.get(name) for each in sizes],
            Key(short.get(name, name), colour(code)),
        )
        for code, name in enumerate(names)
    ]
    axes.axhline(0, color=INK, lw=0.8)
    return finish(axes, [*legend, _DRIFT])


def render_monitor(monitor: Monitor) -> str:
    """Give `/models/{ref}/monitor.html`."""
    short = short_names(
        {name for each in (monitor, *monitor.periods) for name in each.drift.features}
    )
    with mpl.rc_context(STYLE):
        plots = {
            each.__name__[1:]: each(monitor)
            for each in (_volume, _labels, _accuracy)
            if monitor.periods
        }
        if any(each.drift.detected for each in monitor.periods):
            plots["shifts"] = _shifts(monitor, short)
    values = {"assumes": IMPLIED_ASSUMES, "period_name": period_name}
    return render(
        "monitor.html",
        home="../../",
        monitor=monitor,
        plots=plots,
        short=short,
        **values,
    )
