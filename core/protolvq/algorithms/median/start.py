"""Where the swap search starts: each class's medoids, chosen greedily."""

import numpy as np

from protolvq.data.arrays import Ints, sample
from protolvq.data.runtime import Runtime
from protolvq.spaces.cohort import Cohort

_MOST_OBJECTS = 512


def first_best(values: np.ndarray, tolerance: float) -> int:
    """The first of the values that tie for largest, so that rounding never decides between them."""
    return int((values >= values.max() - tolerance).argmax())


def class_medoids(cohort: Cohort, counts: Ints, runtime: Runtime) -> Ints:
    """Positions of `counts[k]` distinct objects of each class k, in class order."""

    def medoids(code: int) -> Ints:
        members = cohort.members[code]
        members = members[sample(len(members), max(_MOST_OBJECTS, counts[code]), runtime.rng())]
        columns = cohort.columns(members[:: 1 + (len(members) - 1) // _MOST_OBJECTS], members)
        nearest = np.full(columns.shape[1], np.inf, np.float32)
        chosen: list[int] = []
        for _ in range(counts[code]):
            closeness = -np.minimum(columns, nearest).mean(axis=1, dtype=np.float64)
            closeness[chosen] = -np.inf
            chosen.append(first_best(closeness, 1e-7 * -closeness.max()))
            nearest = np.minimum(nearest, columns[chosen[-1]])
        return members[chosen]

    return np.concatenate(runtime.map(medoids, range(len(counts))))
