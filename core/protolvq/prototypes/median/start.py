"""Where the swap search starts: each class's medoids, chosen greedily."""

import numpy as np

from protolvq.dataset.arrays import Ints, sample
from protolvq.dataset.runtime import Runtime
from protolvq.errors import InvalidInputError, quoted
from protolvq.measures.cohort import Cohort

_MOST_OBJECTS = 512


def first_best(values: np.ndarray, tolerance: float) -> int:
    """The first of the values that tie for largest, so that rounding never decides between them."""
    return int((values >= values.max() - tolerance).argmax())


def eligible_members(cohort: Cohort) -> list[Ints]:
    """For each class, the positions of the objects that can be prototypes."""
    eligible = cohort.eligible
    by_class = [members[eligible[members]] for members in cohort.members]
    for name, members in zip(cohort.classes, by_class, strict=True):
        if not len(members):
            raise InvalidInputError(
                f"labels: class {quoted(name)} has no column among the training objects of a fold, so it can have no "
                "prototype. Give columns for more objects of that class."
            )
    return by_class


def class_medoids(cohort: Cohort, counts: Ints, runtime: Runtime) -> Ints:
    """Positions of `counts[k]` distinct eligible objects of each class k, in class order."""
    eligible = eligible_members(cohort)

    def medoids(code: int) -> Ints:
        objects, members = (
            each[sample(len(each), max(_MOST_OBJECTS, counts[code]), runtime.rng())]
            for each in (cohort.members[code], eligible[code])
        )
        columns = cohort.columns(objects[:: 1 + (len(objects) - 1) // _MOST_OBJECTS], members)
        nearest = np.full(columns.shape[1], np.inf, np.float32)
        chosen: list[int] = []
        for _ in range(counts[code]):
            closeness = -np.minimum(columns, nearest).mean(axis=1, dtype=np.float64)
            closeness[chosen] = -np.inf
            chosen.append(first_best(closeness, 1e-7 * -closeness.max()))
            nearest = np.minimum(nearest, columns[chosen[-1]])
        return members[chosen]

    return np.concatenate(runtime.map(medoids, range(len(counts))))
