"""Ranks among held-out scores, where several scores may come from one patient."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints


def count_units(size: int, groups: Ints | None) -> int:
    """Count the independent units among `size` scores: the groups, or else the scores."""
    return size if groups is None else len(np.unique(groups))


def kth_lowest(scores: Floats, groups: Ints | None, k: int) -> float:
    """Give the k-th lowest score, counted from 1. The scores of one group share one place between them."""
    order = np.argsort(scores, kind="stable")
    if groups is None:
        return float(scores[order[k - 1]])
    places = np.cumsum(1 / np.bincount(groups)[groups[order]])
    return float(scores[order[np.searchsorted(places, k - 1 + 1e-7)]])


def places_spared(units: int, target: float) -> int:
    """Give the rank that a new score reaches at least `target` of the time; 0 where no rank is low enough.

    A new score is as likely to land in any of the units + 1 gaps between the known ones.
    """
    return min(int((1 - target) * (units + 1) + 1e-9), units)


def units_for_average(target: float) -> int:
    """Give the fewest units for which `places_spared` is not 0. `target` is below 1."""
    return max(1, int(np.ceil((1 - 1e-9) / (1 - target))) - 1)
