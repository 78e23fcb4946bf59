"""The scale on which a number becomes a position from 0 to 1.

A scale blends a value's rank with the value itself. Ranks suit most markers, but they
squeeze the top 2% of the values into 2% of the scale, and a rare class lives there.

    position ~ (1 - linearity) * rank + linearity * value

Both terms are first given the same spread. A scale is flat beyond its ends, so a value
in another unit counts no more than the most extreme one in training.
"""

import math
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, mid_ranks

RANK_SPREAD = 12**-0.5
"""The standard deviation of ranks that run from 0 to 1."""
LEVEL_DECIMALS = 4

_KNOTS = 12
# So many values at each end are wild, if they lie beyond the others by so many times
# the others' range.
_MOST_WILD = 2
_WILD_BEYOND = 2
# An end moves inward by at most this share of the way to the next knot.
_MOST_LOST_AT_AN_END = 0.2
# Keeps a value that is already round, such as 0.3, from being rounded a step further.
_ROUNDING = 1e-9
# As a share of the way to the next knot, this is enough to overcome that allowance.
_NUDGE = 1e-6


class Scale(NamedTuple):
    """A number's position is `numpy.interp(x, values, levels)`, or `fill` for a gap."""

    values: Floats
    levels: Floats
    fill: float


def tamed(known: Floats) -> Floats:
    """Pull in the odd wild value, such as a slip of the pen.

    It would otherwise take up the whole of a scale that keeps distance.
    """
    distinct = np.unique(known)
    if len(distinct) <= 2 * _MOST_WILD + 1:
        return known
    ordered = np.sort(known)
    low = ordered[_MOST_WILD]
    high = ordered[-1 - _MOST_WILD]
    reach = _WILD_BEYOND * (high - low)
    return known.clip(low - reach, high + reach)


def blended(ranks: Floats, values: Floats, known: Floats, linearity: float) -> Floats:
    """Blend some values with their ranks among `known`. The median stays at 1/2."""
    if not linearity:
        return ranks
    spread = known.std()
    if not spread > 0:
        return ranks
    linear = 0.5 + (values - np.median(known)) / spread * RANK_SPREAD
    return np.asarray((1 - linearity) * ranks + linearity * linear)


def fit_scale(known: Floats, linearity: float = 0) -> Scale:
    """Learn a scale from a marker's training values, which have no gaps."""
    if linearity:
        known = tamed(known)
    exact, ranks = _knots(known)
    # Rounding may merge two knots.
    values, kept = np.unique(round_knots(exact), return_index=True)
    levels = blended(ranks[kept], values, known, linearity)
    fill = 0.5
    if linearity and len(values) > 1:
        span = levels[-1] - levels[0]
        fill = float(np.clip((fill - levels[0]) / span, 0, 1))
        levels = (levels - levels[0]) / span
    levels = levels.clip(0, 1).round(LEVEL_DECIMALS)
    return Scale(values, levels, round(fill, LEVEL_DECIMALS))


def _knots(known: Floats) -> tuple[Floats, Floats]:
    """Pick a few values, evenly spread among all. Gives them and their percentiles."""
    values, counts = np.unique(known, return_counts=True)
    percentiles = mid_ranks(counts)
    last = len(values) - 1
    # After many zeros, the second value starts the rest of the scale.
    first = min(1, last) if counts[0] > 1 else 0
    evenly_spread = np.linspace(percentiles[first], percentiles[last], _KNOTS - first)
    places = percentiles[:last].searchsorted(evenly_spread)
    kept = sorted({0, *places.tolist()})
    knots = values[kept]
    if len(knots) > 1:
        # An end that one patient alone holds must move when rounded, even if round.
        for end, next_in in ((0, 1), (-1, -2)):
            if counts[end] == 1:
                knots[end] += _NUDGE * (knots[next_in] - knots[end])
    return knots, percentiles[kept]


def round_knots(knots: Floats) -> Floats:
    """Round rising values, so that none gives away a patient's own.

    Each keeps only the digits that tell it from its neighbours, so 0.83, 4.17 and 28.4
    become 0.9, 4 and 28. The ends move inward, and never widen the scale.
    """
    if len(knots) == 1:
        return rounded_within(knots, np.abs(knots))
    to_next = knots[1:] - knots[:-1]
    widths = np.empty(len(knots))
    widths[1:-1] = np.minimum(to_next[:-1], to_next[1:])
    widths[0] = _MOST_LOST_AT_AN_END * to_next[0]
    widths[-1] = _MOST_LOST_AT_AN_END * to_next[-1]
    return rounded_within(knots, widths, ends_inward=True)


def rounded_within(
    values: Floats, widths: Floats, *, ends_inward: bool = False
) -> Floats:
    """Round each value to the largest power of ten that its width holds.

    With `ends_inward`, the first is rounded up and the last one down.
    """
    widths = np.where(widths > 0, widths, 1)
    exponents = np.floor(np.log10(widths) + _ROUNDING).astype(int)
    steps = values / 10.0**exponents
    whole = steps.round()
    if ends_inward:
        whole[0] = math.ceil(steps[0] - _ROUNDING)
        whole[-1] = math.floor(steps[-1] + _ROUNDING)
    # Read as text, three tenths are 0.3 and not 0.30000000000000004.
    pairs = zip(whole.tolist(), exponents.tolist(), strict=True)
    return np.array([float(f"{int(count)}e{exponent}") for count, exponent in pairs])
