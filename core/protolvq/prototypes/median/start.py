"""Where the swap search starts: each class's medoids, chosen greedily."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.runtime.context import Runtime

_MOST_OBJECTS = 512


def first_best(values: np.ndarray, tolerance: float) -> int:
    """The first of the values that tie for largest, so that rounding never decides between them."""
    return int((values >= values.max() - tolerance).argmax())


def greedy_medoids(table: Floats, count: int) -> list[int]:
    """Choose rows of candidates x objects. Each next one most lowers the objects' distance to their nearest."""
    nearest, chosen = np.full(table.shape[1], np.inf, table.dtype), list[int]()
    for _ in range(min(count, len(table))):
        closeness = -np.minimum(table, nearest).mean(axis=1, dtype=np.float64)
        closeness[chosen] = -np.inf
        chosen.append(first_best(closeness, 1e-7 * -closeness.max()))
        nearest = np.minimum(nearest, table[chosen[-1]])
    return chosen


def class_medoids(cohort: MeasuredCohort, counts: Ints, runtime: Runtime) -> Ints:
    """Positions of `counts[k]` distinct eligible objects of each class k, in class order."""

    def medoids(code: int) -> Ints:
        objects, members = (
            each[sample(len(each), max(_MOST_OBJECTS, counts[code]), runtime.rng())]
            for each in (cohort.members[code], cohort.eligible_members[code])
        )
        columns = cohort.columns(
            objects[:: 1 + (len(objects) - 1) // _MOST_OBJECTS], members
        )
        return members[greedy_medoids(columns, counts[code])]

    return np.concatenate(runtime.map(medoids, range(len(counts))))
