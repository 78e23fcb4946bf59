"""Where the swap search starts: each class's medoids, chosen greedily."""

import math

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.runtime.context import Runtime

# Of one class: the most objects, and the most candidates, that choose its medoids.
_MOST_OBJECTS = 512
# Values that differ by less than this share count as tied.
RELATIVE_TIE = 1e-7


def first_best(values: np.ndarray, tolerance: float) -> int:
    """Find the first of the values that are within `tolerance` of the largest.

    Unlike with argmax, rounding never decides between values that tie.
    """
    is_best = values >= values.max() - tolerance
    return int(is_best.argmax())


def greedy_medoids(table: Floats, count: int) -> list[int]:
    """Choose `count` rows of a candidates x objects table of dissimilarities.

    Each next row is the one that most lowers the objects' mean dissimilarity to their
    nearest chosen row.
    """
    nearest = np.full(table.shape[1], np.inf, table.dtype)
    chosen: list[int] = []
    for _ in range(min(count, len(table))):
        closeness = -np.minimum(table, nearest).mean(axis=1, dtype=np.float64)
        closeness[chosen] = -np.inf
        best = first_best(closeness, tolerance=RELATIVE_TIE * -closeness.max())
        chosen.append(best)
        nearest = np.minimum(nearest, table[best])
    return chosen


def class_medoids(cohort: MeasuredCohort, counts: Ints, runtime: Runtime) -> Ints:
    """Give the positions of `counts[k]` medoids of each class k, in class order.

    They are distinct, and eligible as prototypes.
    """

    def sampled(positions: Ints, count: int) -> Ints:
        most = max(_MOST_OBJECTS, count)
        return positions[sample(len(positions), most, runtime.rng())]

    def medoids(code: int) -> Ints:
        count = counts[code]
        objects = sampled(cohort.members[code], count)
        candidates = sampled(cohort.eligible_members[code], count)
        # A large count needs as many candidates, but no more objects.
        stride = math.ceil(len(objects) / _MOST_OBJECTS)
        columns = cohort.columns(objects[::stride], candidates)
        return candidates[greedy_medoids(columns, count)]

    by_class = runtime.map(medoids, range(len(counts)))
    return np.concatenate(by_class)
