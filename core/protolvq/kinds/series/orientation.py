"""Notices a series that is upside down, runs backwards, or has its channels swapped.

None of these mistakes changes its length, level or amplitude. Each is found by undoing
it: the series then fits the mean outline of some class much better than it did.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.series.traces import channel_names, channel_subjects, filled
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array

# A channel's outline is the means of this many stretches, and then two skews.
_STRETCHES = 32
_SKEW_WEIGHT = 0.5
# Outlines have a length of about 1, and distances below this are all equally good.
_CLOSE = 0.05
# Stands for infinity, which cannot be stored.
_FAR = 1e90

_SMALLEST_LIMIT = 0.1
# With fewer training series the check is off. Of more than the most, some are skipped.
_FEWEST_SERIES = 10
_MOST_SERIES = 1000
# A check that would notice fewer of its mistakes is not worth its false alarms.
_LEAST_POWER = 0.25


@dataclass(frozen=True, eq=False)
class Orientation(Check, tag="orientation"):
    """Flags a series that fits the training series far better with a mistake undone.

    Attributes
    ----------
    means : ndarray
        Classes x channels x outline: the mean outline of each class.
    limits : ndarray
        For each mistake, the largest gain that passes.
    """

    means: Annotated[Floats, Array(f"_ features {_STRETCHES + 2}", -10, 10)]
    limits: Annotated[Floats, Array("_", _SMALLEST_LIMIT, _FAR)]

    @classmethod
    def fit(cls, values: np.ndarray, labels: Ints) -> Self:
        """Set the limits on training series, each judged by means that leave it out."""
        outlines = np.array([_outline(series) for series in values])
        class_sizes = np.bincount(labels)
        classes = range(len(class_sizes))
        means = np.array([outlines[labels == label].mean(axis=0) for label in classes])

        gains = []
        stride = math.ceil(len(values) / _MOST_SERIES)
        for row in range(0, len(values), stride):
            label = labels[row]
            n_others = max(class_sizes[label] - 1, 1)
            means_without = means.copy()
            means_without[label] += (means[label] - outlines[row]) / n_others
            gains.append(_gains(outlines[row], means_without))
        return cls(means, _limits(np.array(gains)))

    def flags(self, objects: Measured) -> Flags:
        """Name, for each flagged series, the mistake whose undoing helps most."""
        outlines = map(_outline, objects.values)
        gains = np.array([_gains(outline, self.means) for outline in outlines])
        gains = np.where(gains > self.limits, gains, 0)
        reasons = _reasons(channel_names(objects.names, self.means.shape[1]))
        flagged = np.flatnonzero(gains.any(axis=1)).tolist()
        return Flags({row: reasons[gains[row].argmax()] for row in flagged})


def _limits(gains: Floats) -> Floats:
    """Set each mistake's limit from the gains of correct series, series x mistakes."""
    n_series = len(gains)
    median, high = np.quantile(gains, [0.5, 0.995], axis=0, method="higher")
    # The fewer the series, the less of the true range they show.
    margin = (high - median) * (0.2 + 10 / n_series)
    limits = np.maximum(high + margin, _SMALLEST_LIMIT)

    # Making a mistake loses what undoing it gains.
    power = (-gains > limits).mean(axis=0)
    is_useful = (power >= _LEAST_POWER) & (n_series >= _FEWEST_SERIES)
    return np.where(is_useful, limits, _FAR)


def _reasons(channels: list[str]) -> list[str]:
    """Describe each mistake, in the order of `_gains`."""
    subjects = channel_subjects(channels)
    inverted = [
        f"{subject} looks upside down; check the sign, and the leads or electrodes."
        for subject in subjects
    ]
    backwards = "It looks reversed in time; check the order of its points."
    swapped = [
        f"{subject} looks like another channel; check the order of the channels."
        for subject in subjects
    ]
    return [*inverted, backwards, *swapped]


def _gains(outline: Floats, means: Floats) -> Floats:
    """Tell how much undoing each mistake improves a series' fit to the class means.

    A gain is the logarithm of a ratio of distances. The mistakes are that each channel
    is inverted, that the series runs backwards, and that each channel is another one.
    """
    squares = _squared_distances(outline, means)
    is_same_channel = np.eye(len(outline), dtype=bool)

    # All four are squared distances, classes x channels.
    as_given = _same_channel(squares)
    inverted = _same_channel(_squared_distances(-outline, means))
    backwards = _same_channel(_squared_distances(_reversed(outline), means))
    swapped = np.where(is_same_channel, _FAR, squares).min(axis=2)

    by_inverting = _misfit(as_given) - _misfit(inverted)
    by_reversing = _misfit(as_given.mean(axis=1)) - _misfit(backwards.mean(axis=1))
    by_swapping = _misfit(as_given) - _misfit(swapped)
    return np.hstack([by_inverting, by_reversing, by_swapping])


def _squared_distances(outline: Floats, means: Floats) -> Floats:
    """Give classes x the outline's channels x the means' channels.

    |a - b|^2 = |a|^2 + |b|^2 - 2 a.b
    """
    outline_norms = (outline**2).sum(axis=1)
    mean_norms = (means**2).sum(axis=2)
    norms = outline_norms[:, None] + mean_norms[:, None, :]
    products = np.einsum("cs,kds->kcd", outline, means)
    return np.asarray(np.maximum(norms - 2 * products, 0))


def _same_channel(squares: Floats) -> Floats:
    """Keep the distances between a channel and its own mean: classes x channels."""
    return squares.diagonal(axis1=1, axis2=2)


def _misfit(squares_by_class: Floats) -> Floats:
    """Give the logarithm of the distance to the nearest class."""
    nearest = np.sqrt(squares_by_class.min(axis=0))
    return np.asarray(np.log(nearest + _CLOSE))


def _outline(series: Floats) -> Floats:
    """Sum up each channel: its stretches' means, and the skews of values and slopes.

    The skews show the orientation of recordings that start anywhere in a cycle, whose
    stretches say nothing.
    """
    channels = _standardised(filled(series))
    length = channels.shape[1]

    # Running sums are interpolated, since a stretch may end within a point.
    edges = np.arange(_STRETCHES + 1) * (length / _STRETCHES)
    points = np.arange(length + 1)
    sums_at_edges = [
        np.interp(edges, points, np.append(0.0, running_sum))
        for running_sum in channels.cumsum(axis=1)
    ]
    # The means, over the root of their number.
    stretches = np.diff(sums_at_edges) * _STRETCHES**0.5 / length

    slopes = _standardised(np.diff(channels))
    skews = _SKEW_WEIGHT * np.tanh([_skew(channels), _skew(slopes)])
    return np.column_stack([stretches, *skews])


def _reversed(outline: Floats) -> Floats:
    """Give the outline of the same series run backwards, which negates its slopes."""
    stretches = outline[:, :_STRETCHES]
    skew_of_values = outline[:, -2]
    skew_of_slopes = outline[:, -1]
    return np.column_stack([stretches[:, ::-1], skew_of_values, -skew_of_slopes])


def _standardised(channels: Floats) -> Floats:
    """Bring each channel to a mean of 0 and, unless it is flat, a spread of 1."""
    centred = channels - channels.mean(axis=1, keepdims=True)
    # First into [-1, 1], so that the 1e-9 below is small in any units.
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    return np.asarray(centred / (centred.std(axis=1, keepdims=True) + 1e-9))


def _skew(standardised: Floats) -> Floats:
    return np.asarray((standardised * standardised * standardised).mean(axis=1))
