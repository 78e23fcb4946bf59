"""Writes a used column's entry, with what training observed of it."""

import math

import numpy as np

from protolvq.dataset.dictionary import Column
from protolvq.dataset.objects import as_text
from protolvq.screening import column_types, wide
from protolvq.screening.observed import Observed

_MOST_CATEGORIES_SHOWN = 100
_PLAIN_NUMBERS = Column(name="any", role="feature", type="number", usual_gaps=True)


def plain_numbers(name: str, summary: wide.Summary, place: int) -> Column:
    """Give the entry of a column in which nothing was found."""
    ends = summary.ends[:, place].tolist()
    is_finite = all(map(math.isfinite, ends))
    low, high = summary.typical[:, place].tolist()
    column = _PLAIN_NUMBERS.updated(
        name=name,
        range=ends if is_finite else None,
        gaps=int(summary.n_gaps[place]),
        typical=rounded_range(low, high) if is_finite else None,
    )
    if summary.n_levels[place] > 2 or not is_finite:
        return column
    return column_types.with_two_codes(column, set(map(as_text, ends)))


def with_observations(observed: Observed) -> Column:
    """Give a used column's entry, with its range or categories and its gaps."""
    column = observed.column
    known = observed.known
    column = column.updated(
        role=column.role or "feature", gaps=int(np.isnan(observed.values).sum())
    )
    if observed.categories:
        commonest = observed.categories.most_common(_MOST_CATEGORIES_SHOWN)
        return column.updated(categories=dict(commonest))
    if not len(known):
        return column
    low, high = np.quantile(known, [0.05, 0.95], method="nearest").tolist()
    ends = [float(known.min()), float(known.max())]
    return column.updated(range=ends, typical=rounded_range(low, high))


def rounded_range(low: float, high: float) -> list[float]:
    """Widen a range to round numbers, so that its ends are no patient's values."""
    span = high - low or abs(high) or 1
    if not 1e-100 < span < 1e100:
        return [0, 0]
    digits = -math.floor(math.log10(span / 2))
    step = 10.0**-digits
    rounded_low = math.floor(round(low / step, 6)) * step
    rounded_high = math.ceil(round(high / step, 6)) * step
    return [round(rounded_low, digits), round(rounded_high, digits)]
