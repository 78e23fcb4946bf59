"""Ranks among held-out scores, where several scores may come from one patient.

A unit is what counts as independent: a group where there are groups, else an object.
"""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

# Keeps rounding from taking a whole number to the next one, in a floor or a ceiling.
ROUNDING_TOLERANCE = 1e-9
# The same for a sum of fractional places.
_PLACE_TOLERANCE = 1e-7


def count_units(size: int, groups: Ints | None) -> int:
    """Count the units among `size` scores."""
    return size if groups is None else len(np.unique(groups))


def kth_lowest(scores: Floats, groups: Ints | None, k: int) -> float:
    """Give the k-th lowest score, counted from 1.

    The scores of one group share one place between them.
    """
    order = np.argsort(scores, kind="stable")
    if groups is None:
        return float(scores[order[k - 1]])
    group_sizes = np.bincount(groups)[groups[order]]
    places = np.cumsum(1 / group_sizes)
    first_in_place = np.searchsorted(places, k - 1 + _PLACE_TOLERANCE)
    return float(scores[order[first_in_place]])


def conformal_rank(units: int, target: float) -> int:
    """Give the highest rank that a new score reaches at least `target` of the time.

    A new score is as likely to land in any of the units + 1 gaps between the known
    ones, so the rank is floor((1 - target) (units + 1)). 0 says that no rank is low
    enough.
    """
    rank = int((1 - target) * (units + 1) + ROUNDING_TOLERANCE)
    return min(rank, units)


def weighted_bound(scores: Floats, weights: Floats, target: float) -> float:
    """Give the score at `conformal_rank`, where each stands for several objects.

    A new score weighs as much as the one that a random object belongs to.
    """
    order = np.argsort(scores, kind="stable")
    total = weights.sum()
    allowed = (1 - target) * (total + weights @ weights / total)
    rank = weights[order].cumsum().searchsorted(allowed + ROUNDING_TOLERANCE, "right")
    return float(scores[order[max(rank, 1) - 1]])


def units_for_conformal_rank(target: float) -> int:
    """Give the fewest units whose `conformal_rank` is not 0. `target` is below 1."""
    gaps = int(np.ceil((1 - ROUNDING_TOLERANCE) / (1 - target)))
    return max(1, gaps - 1)
