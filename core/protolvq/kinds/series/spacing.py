"""Whether the times of series are even, and how to make them so.

All times here rise.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.series.traces import check_size

# A step may differ from the mean by this share. That allows for jitter, for months of
# 28 to 31 days and for a change of clocks, but not for a point that was skipped.
_JITTER = 0.3
# Small differences may add up to half a step, or to this share of the whole series.
_DRIFT = 0.03
# Recorders round to milliseconds, which at 512 Hz gives steps of one and of two.
_ROUNDING = 0.001
# Two series have one step if their steps differ by no more than this share.
_SAME_STEP = 0.1
# A point within this share of a step from an even time is taken to lie on it.
_SNAP = 0.1


def mean_step(times: Floats) -> float:
    """Give the mean time from one point to the next."""
    return float(times[-1] - times[0]) / (len(times) - 1)


def is_even(times: Floats) -> bool:
    """Tell whether times are evenly spaced, but for jitter and rounding."""
    step = mean_step(times)
    drift = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
    if drift < _ROUNDING < step < 4 * _ROUNDING:
        return True
    jitter = np.abs(np.diff(times) - step).max()
    most_drift = max(step / 2, _DRIFT * (times[-1] - times[0]))
    return bool(jitter <= _JITTER * step and drift <= most_drift)


def has_step(times: Floats, step: float) -> bool:
    """Tell whether times span about as many of these steps as they have."""
    n_steps = len(times) - 1
    excess = abs((times[-1] - times[0]) / step - n_steps)
    return bool(excess <= max(_JITTER, _SAME_STEP * n_steps))


def shared_step(all_times: Sequence[Floats]) -> float | None:
    """Give the step of series that are all even, and at one step. Else None."""
    step = float(np.median([mean_step(times) for times in all_times]))
    if all(is_even(times) and has_step(times, step) for times in all_times):
        return step
    return None


def fine_step(all_times: Sequence[Floats]) -> float:
    """Choose a step for uneven series: one of their shorter ones, to keep the detail.

    It is the mean of the steps near the lower quartile, so that jitter cancels out.
    """
    steps = np.concatenate([np.diff(times) for times in all_times])
    quartile = np.quantile(steps, 0.25, method="lower")
    is_near = np.abs(steps - quartile) <= _JITTER * quartile
    return float(steps[is_near].mean())


def resampled(series: Floats, times: Floats, step: float, name: str) -> Floats:
    """Give a series at even times from its first to its last, about `step` apart.

    A point that is a whole step from any measured one is left as a gap. Bridging it
    gives the same line, and the checks can tell how much was never measured.
    """
    if is_even(times) and has_step(times, step):
        return series
    span = times[-1] - times[0]
    n_steps = max(1, round(min(span / step, np.iinfo(np.int64).max)))
    check_size(len(series), n_steps + 1, f"{name}, at even times,")

    places = (times - times[0]) / span * n_steps
    snapped = places.round()
    if np.abs(places - snapped).max() <= _SNAP and np.diff(snapped).all():
        places = snapped
    return np.array([_at_whole_places(row, places, n_steps + 1) for row in series])


def _at_whole_places(channel: Floats, places: Floats, n_points: int) -> Floats:
    is_known = ~np.isnan(channel)
    known_places = places[is_known]
    neighbours = np.union1d(np.floor(known_places), np.ceil(known_places))
    points = np.full(n_points, np.nan)
    points[neighbours.astype(int)] = np.interp(
        neighbours, known_places, channel[is_known]
    )
    return points
