"""Finds a column that is in another unit throughout a request.

Only some of its values then pass the limits. The others look ordinary, but are wrong.
"""

import numpy as np

from protolvq.dataset.arrays import Bools, Floats

_USUAL_QUANTILES = (0.025, 0.975)
# A column needs so many values, and this share of them past the limits on one side.
_FEWEST_VALUES = 20
_SHARE_PAST_LIMITS = 0.1


def usual_range(values: Floats) -> Floats:
    """Give 2 x columns: the middle 95% of each column, or NaN for an empty one."""
    usual = np.full((2, values.shape[1]), np.nan)
    has_gaps = np.isnan(values).any(axis=0)
    usual[:, ~has_gaps] = np.quantile(values[:, ~has_gaps], _USUAL_QUANTILES, axis=0)
    for column in np.flatnonzero(has_gaps):
        known = values[~np.isnan(values[:, column]), column]
        if len(known):
            usual[:, column] = np.quantile(known, _USUAL_QUANTILES)
    return usual


def in_another_unit(
    values: Floats, plausible: Floats, usual: Floats | None
) -> dict[int, int]:
    """Give each row that has a value in such a column, with the first such column.

    Most of the column must be unusual, and some of it implausible. A cohort of very ill
    patients meets only the first condition, and one with a few slips only the second.
    `plausible` and `usual` are 2 x columns.
    """
    if usual is None or len(values) < _FEWEST_VALUES:
        return {}
    is_known = ~np.isnan(values)
    n_known = is_known.sum(axis=0)

    def is_shifted(is_unusual: Bools, is_implausible: Bools) -> Bools:
        are_most = 2 * is_unusual.sum(axis=0) > n_known
        are_some = is_implausible.sum(axis=0) >= _SHARE_PAST_LIMITS * n_known
        return np.asarray(are_most & are_some & (n_known >= _FEWEST_VALUES))

    is_low = is_shifted(values < usual[0], values < plausible[0])
    is_high = is_shifted(values > usual[1], values > plausible[1])
    is_affected = is_known & (is_low | is_high)
    rows = np.flatnonzero(is_affected.any(axis=1))
    return dict(
        zip(rows.tolist(), is_affected[rows].argmax(axis=1).tolist(), strict=True)
    )


def another_unit(noun: str, name: str) -> str:
    """Give the reason for such a row. `noun` is what columns are called."""
    return (
        f"The {noun} {name} lies far from its training values in most of these "
        "objects, so it seems to be in another unit in all of them."
    )
