"""The sample of dissimilarities from which soft-median chooses its prototypes."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.ridge import LeftOut
from protolvq.model.joint import FARTHEST
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.median.subset import Quota

_MOST_CANDIDATES = 1000
_CELLS_FOR_A_MEDIAN = 20_000


def balanced_sample(
    members: list[Ints], most: int, fewest: Ints, rng: np.random.Generator
) -> Ints:
    """About `most` positions, in class order. Large classes are thinned first, so that a rare one stays whole."""
    sizes = np.array([len(each) for each in members])
    cap = int(
        np.searchsorted(
            np.minimum(sizes, np.arange(most + 1)[:, None]).sum(axis=1), most
        )
    )
    return np.concatenate(
        [
            each[sample(len(each), max(cap, n), rng)]
            for each, n in zip(members, fewest, strict=True)
        ]
    )


def spaced(size: int, most: int) -> Ints:
    """At most `most` evenly spaced positions. Among objects in class order, they keep the classes' proportions."""
    return np.arange(min(size, most)) * size // min(size, most)


def typical_size(values: Floats) -> float:
    """About the median of the values above 0, or 1 if there are none."""
    rows = values[spaced(len(values), 1 + _CELLS_FOR_A_MEDIAN // values.shape[1])]
    positive = rows[rows > 0] if rows.any() else values[values > 0]
    return float(np.median(positive)) if len(positive) else 1.0


class Sample:
    """`values` holds `objects` x `pool`, the candidate prototypes, in single precision and in units of `unit`.

    Both are positions in the cohort, in class order.
    """

    def __init__(
        self,
        cohort: MeasuredCohort,
        most_objects: int,
        budget: int,
        per_class: PerClass | None,
        rng: np.random.Generator,
    ) -> None:
        self.cohort = cohort
        eligible = cohort.eligible_members
        fewest = np.minimum(
            prototype_counts(per_class or 1, cohort.classes),
            [len(each) for each in eligible],
        )
        self.objects = balanced_sample(cohort.members, most_objects, fewest, rng)
        self.labels = cohort.labels[self.objects]
        self.pool = balanced_sample(eligible, _MOST_CANDIDATES, fewest, rng)
        total = fewest.sum() if per_class else min(budget, len(self.pool))
        self.quota = Quota(cohort.labels[self.pool], fewest, int(total))
        values = cohort.columns(self.objects, self.pool).T
        self._median = typical_size(values)
        self.values, self.unit = self._scaled(values), self._median * cohort.unit

    def _scaled(self, values: Floats) -> Floats:
        return np.asarray(np.minimum(values, FARTHEST * self._median) / self._median)

    def among(self, columns: Ints) -> Floats:
        """From some candidates to one another, in the units of `values`."""
        return self._scaled(
            self.cohort.columns(self.pool[columns], self.pool[columns]).T
        )

    def left_out(self, rows: Ints | slice = slice(None)) -> LeftOut:
        objects = self.objects[rows]
        return LeftOut(
            self.cohort.masses[objects],
            objects if self.cohort.groups is None else self.cohort.groups[objects],
        )

    def measured(self, columns: Ints) -> Floats:
        """From every object of the cohort to some candidates, in the data's units."""
        values = self.cohort.columns(np.arange(len(self.cohort)), self.pool[columns])
        return values.T.astype(np.float64) * self.cohort.unit
