"""What a panel's training does differently where a class is rare."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import MeasuredCohort

# The share of a marker's values that counts as one tail.
_TAIL = 0.05
# A flag or a grade has no tail, and an uncommon value of it may matter.
_MOST_GRADES = 10


def penalty_factor(cohort: MeasuredCohort) -> float:
    """Give what the fit's penalties are multiplied by: 1, unless a class is rare.

    A rare class moves the mean loss little, and its log odds span a wide range.
    """
    shortfall = float(cohort.class_sizes.min() / cohort.smallest_common_class)
    return min(1.0, shortfall) ** 2


def draw_objects(cohort: MeasuredCohort, count: int, rng: np.random.Generator) -> Ints:
    """Draw objects with replacement, as if no class were rare.

    Otherwise few rows would lie where the answer changes.
    """
    if not cohort.is_rare.any():
        return rng.integers(len(cohort), size=count)
    own_class_sizes = cohort.class_sizes[cohort.labels]
    chances = np.maximum(1, cohort.smallest_common_class / own_class_sizes)
    return rng.choice(len(cohort), count, p=chances / chances.sum())


def without_idle_tails(table: Floats, columns: Ints, cohort: MeasuredCohort) -> Floats:
    """Cut off those tails of these columns in which the rare classes are no commoner.

    A gap to a case grows on both sides of it. An object far out in such a tail would so
    seem unlike the common classes' cases, although it is the surest of them.
    """
    if not cohort.is_rare.any():
        return table
    table = table.copy()
    for column in columns:
        cells = table[:, column]
        known = cells[~np.isnan(cells)]
        if len(np.unique(known)) <= _MOST_GRADES:
            continue
        low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
        of_rare = cells[cohort.is_rare]
        if (of_rare < low).mean() <= (cells < low).mean():
            cells[cells < low] = low
        if (of_rare > high).mean() <= (cells > high).mean():
            cells[cells > high] = high
    return table
