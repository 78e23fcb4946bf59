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
    """Draw about `most` positions from the classes' `members`, in class order.

    Large classes are thinned first, so that a rare one stays whole. Class k is never
    thinned below `fewest[k]`.
    """
    # Find the lowest cap on a class's size under which the classes add up to `most`.
    class_sizes = np.array([len(positions) for positions in members])
    caps = np.arange(most + 1)
    total_by_cap = np.minimum(class_sizes, caps[:, None]).sum(axis=1)
    cap = int(np.searchsorted(total_by_cap, most))

    drawn = []
    for positions, at_least in zip(members, fewest, strict=True):
        kept = sample(len(positions), max(cap, at_least), rng)
        drawn.append(positions[kept])
    return np.concatenate(drawn)


def evenly_spaced(size: int, most: int) -> Ints:
    """Give at most `most` evenly spaced positions out of `size`.

    Among objects in class order, they keep the classes' proportions.
    """
    count = min(size, most)
    return np.arange(count) * size // count


def typical_size(values: Floats) -> float:
    """Estimate the median of a table's values above 0. Give 1 if there are none."""
    n_rows = 1 + _CELLS_FOR_A_MEDIAN // values.shape[1]
    rows = values[evenly_spaced(len(values), n_rows)]
    if not rows.any():
        rows = values
    positive = rows[rows > 0]
    return float(np.median(positive)) if len(positive) else 1.0


class Sample:
    """The dissimilarities from some objects of a cohort to some candidate prototypes.

    Methods take `columns` and `rows` of `values`, not positions in the cohort.

    Attributes
    ----------
    objects, candidates : ndarray
        Positions in the cohort, in class order.
    labels : ndarray
        The class of each of `objects`.
    values : ndarray of shape (n_objects, n_candidates)
        In single precision, and in multiples of `unit`.
    unit : float
        About the median dissimilarity, in the data's units.
    quota : Quota
        How many of the candidates to choose.
    """

    def __init__(
        self,
        cohort: MeasuredCohort,
        *,
        most_objects: int,
        budget: int,
        per_class: PerClass | None,
        rng: np.random.Generator,
    ) -> None:
        self.cohort = cohort
        eligible = cohort.eligible_members
        wanted = prototype_counts(per_class or 1, cohort.classes)
        available = [len(members) for members in eligible]
        fewest = np.minimum(wanted, available)

        self.objects = balanced_sample(cohort.members, most_objects, fewest, rng)
        self.labels = cohort.labels[self.objects]
        self.candidates = balanced_sample(eligible, _MOST_CANDIDATES, fewest, rng)
        total = fewest.sum() if per_class else min(budget, len(self.candidates))
        self.quota = Quota(cohort.labels[self.candidates], fewest, int(total))

        values = cohort.columns(self.objects, self.candidates).T
        self._median = typical_size(values)
        self.values = self._scaled(values)
        self.unit = self._median * cohort.unit

    def among(self, columns: Ints) -> Floats:
        """Give the square table among some candidates, in the units of `values`."""
        positions = self.candidates[columns]
        return self._scaled(self.cohort.columns(positions, positions).T)

    def left_out(self, rows: Ints | slice = slice(None)) -> LeftOut:
        """Give the labels and groups of some objects, for a regression on them."""
        objects = self.objects[rows]
        return LeftOut(self.cohort.masses[objects], self.cohort.patients[objects])

    def measured(self, columns: Ints) -> Floats:
        """Give all the cohort's objects x some candidates, in the data's units."""
        all_objects = np.arange(len(self.cohort))
        values = self.cohort.columns(all_objects, self.candidates[columns])
        return values.T.astype(np.float64) * self.cohort.unit

    def _scaled(self, values: Floats) -> Floats:
        """Turn the cohort's units into those of `values`, and cap them."""
        return np.asarray(np.minimum(values, FARTHEST * self._median) / self._median)
