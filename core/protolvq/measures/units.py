"""Finds a column that is in another unit throughout a request.

Only some of its values then pass the limits. The others look ordinary, but are wrong.
"""

import numpy as np

from protolvq.dataset.arrays import Bools, Floats

_USUAL_QUANTILES = (0.025, 0.975)
# A column needs so many values, and this share of them past the limits on one side.
_FEWEST_VALUES = 20
_SHARE_PAST_LIMITS = 0.1
# Of its other values, this share must be unusual on the same side.
_SHARE_UNUSUAL = 1 / 3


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

    Some of the column must be implausible, and much of the rest unusual. A cohort with
    slips, or with one site in another unit, meets only the first condition. One of very
    ill patients meets only the second.
    `plausible` and `usual` are 2 x columns.
    """
    if usual is None or len(values) < _FEWEST_VALUES:
        return {}
    is_known = ~np.isnan(values)
    n_known = is_known.sum(axis=0)

    def is_shifted(is_unusual: Bools, is_implausible: Bools) -> Bools:
        n_implausible = is_implausible.sum(axis=0)
        n_only_unusual = (is_unusual & ~is_implausible).sum(axis=0)
        has_implausible = n_implausible >= _SHARE_PAST_LIMITS * n_known
        are_others_odd = n_only_unusual > _SHARE_UNUSUAL * (n_known - n_implausible)
        is_enough = n_known >= _FEWEST_VALUES
        return np.asarray(has_implausible & are_others_odd & is_enough)

    is_low = is_shifted(values < usual[0], values < plausible[0])
    is_high = is_shifted(values > usual[1], values > plausible[1])
    is_affected = is_known & (is_low | is_high)
    rows = np.flatnonzero(is_affected.any(axis=1))
    first_columns = is_affected[rows].argmax(axis=1)
    return dict(zip(rows.tolist(), first_columns.tolist(), strict=True))


def another_unit(noun: str, name: str) -> str:
    """Give the reason for such a row. `noun` is what columns are called."""
    return (
        f"The {noun} {name} lies far from its training values in many of these "
        "objects, so it seems to be in another unit in all of them."
    )
