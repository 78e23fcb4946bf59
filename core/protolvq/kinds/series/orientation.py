"""Notices a series that is upside down, runs backwards, or has its channels in another order.

None of these changes its length, level or amplitude. Each is found by undoing it: the series then fits the mean
outline of some class much better than it did.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.kinds.series.traces import channel_names, filled
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.stored import Array

_FAR = 1e90
_STRETCHES = 32
_SKEW_WEIGHT = 0.5
# Outlines have a length of about 1, and distances below this are all as good as each other.
_CLOSE = 0.05
_SMALLEST_LIMIT = 0.1
_FEWEST_SERIES = 10
_MOST_SERIES = 1000
# A check that would notice fewer of its mistakes than this is not worth its false alarms.
_LEAST_POWER = 0.25


def _standardised(lines: Floats) -> Floats:
    centred = lines - lines.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    return np.asarray(centred / (centred.std(axis=1, keepdims=True) + 1e-9))


def outline(series: Floats) -> Floats:
    """Give, for each channel, the means of equal stretches, and then the skews of its values and of its slopes.

    The skews show the orientation of recordings that start anywhere in a cycle, whose stretches say nothing.
    """
    lines = _standardised(filled(series))
    length, sums = lines.shape[1], lines.cumsum(axis=1)
    ends = np.arange(_STRETCHES + 1) * (length / _STRETCHES)
    cuts = [
        np.interp(ends, np.arange(length + 1), np.append(0.0, line)) for line in sums
    ]
    skews = [
        (each * each * each).mean(axis=1)
        for each in (lines, _standardised(np.diff(lines)))
    ]
    return np.column_stack(
        [np.diff(cuts) * _STRETCHES**0.5 / length, *(_SKEW_WEIGHT * np.tanh(skews))]
    )


def _backwards(lines: Floats) -> Floats:
    return np.column_stack(
        [lines[:, _STRETCHES - 1 :: -1], lines[:, -2], -lines[:, -1]]
    )


def _gains(lines: Floats, means: Floats) -> Floats:
    """Tell by how much undoing each mistake improves the fit, as the log of a ratio of distances.

    `lines` is one series' outline, and `means` holds an outline per class. The order is that of `_mistakes`.
    """

    def squares(rows: Floats) -> Floats:
        """Classes x the rows' channels x the means' channels."""
        norms = (rows**2).sum(axis=1)[:, None] + (means**2).sum(axis=2)[:, None, :]
        return np.asarray(
            np.maximum(norms - 2 * np.einsum("cs,kds->kcd", rows, means), 0)
        )

    def misfit(by_class: Floats) -> Floats:
        return np.asarray(np.log(np.sqrt(by_class.min(axis=0)) + _CLOSE))

    table = squares(lines)
    own, inverted, backwards = (
        each.diagonal(0, 1, 2)
        for each in (table, squares(-lines), squares(_backwards(lines)))
    )
    elsewhere = np.where(np.eye(len(lines), dtype=bool), _FAR, table).min(axis=2)
    by_reversal = misfit(own.mean(axis=1)) - misfit(backwards.mean(axis=1))
    return np.hstack(
        [misfit(own) - misfit(inverted), by_reversal, misfit(own) - misfit(elsewhere)]
    )


def _mistakes(channels: list[str]) -> list[str]:
    subjects = (
        ["It"] if len(channels) == 1 else [f"Its channel {name}" for name in channels]
    )
    return [
        *(
            f"{it} looks upside down; check the sign, and the leads or electrodes."
            for it in subjects
        ),
        "It looks reversed in time; check the order of its points.",
        *(
            f"{it} looks like another channel; check the order of the channels."
            for it in subjects
        ),
    ]


@dataclass(frozen=True, eq=False)
class Orientation(Check, tag="orientation"):
    """`means` is classes x channels x outline. `limits` holds the largest gain that passes, for each mistake."""

    means: Annotated[Floats, Array(f"_ features {_STRETCHES + 2}", -10, 10)]
    limits: Annotated[Floats, Array("_", _SMALLEST_LIMIT, _FAR)]

    @classmethod
    def fit(cls, values: np.ndarray, labels: Ints) -> Self:
        """Set the limits on training series, each judged by means that leave it out."""
        outlines, sizes = (
            np.array([outline(series) for series in values]),
            np.bincount(labels),
        )
        means = np.array(
            [outlines[labels == label].mean(axis=0) for label in range(len(sizes))]
        )
        gains = []
        for row in range(0, len(values), -(-len(values) // _MOST_SERIES)):
            others, label = means.copy(), labels[row]
            others[label] += (means[label] - outlines[row]) / max(sizes[label] - 1, 1)
            gains.append(_gains(outlines[row], others))
        middle, high = np.quantile(gains, [0.5, 0.995], axis=0, method="higher")
        limits = np.maximum(
            high + (high - middle) * (0.2 + 10 / len(gains)), _SMALLEST_LIMIT
        )
        # Making a mistake loses what undoing it gains.
        is_useful = (-np.array(gains) > limits).mean(axis=0) >= _LEAST_POWER
        return cls(
            means, np.where(is_useful & (len(gains) >= _FEWEST_SERIES), limits, _FAR)
        )

    def flags(self, objects: Measured) -> Flags:
        """Name the mistake whose undoing helps most."""
        gains = np.array(
            [_gains(outline(series), self.means) for series in objects.values]
        )
        gains = np.where(gains > self.limits, gains, 0)
        words = _mistakes(channel_names(objects.names, self.means.shape[1]))
        return Flags(
            {
                row: words[gains[row].argmax()]
                for row in np.flatnonzero(gains.any(axis=1)).tolist()
            }
        )
