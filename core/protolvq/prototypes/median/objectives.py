"""What the swap search maximises.

An objective gives a quick estimate to rank candidates, and the real value to accept
one. Its methods take the arguments that `kernels` describes.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.median import kernels
from protolvq.prototypes.median.kernels import SMALLEST_FACTORED_SIGMA, Vacancy

# The rises that count as rounding: in an exact sum, and in an interpolated one.
_EXACT_TOLERANCE = 1e-13
_INTERPOLATED_TOLERANCE = 3e-8
_FEWEST_BINS = 32
_MOST_BINS = 256
# In nanoseconds. Pairs that cost no more than this are always summed exactly.
_NEGLIGIBLE_COST = 20_000
_GEM_OBJECTS_PER_SIDE = 1000


class Objective(ABC):
    """A function of the prototypes, evaluated for many candidates for one vacancy.

    Attributes
    ----------
    tolerance : float
        A smaller rise is rounding, not progress.
    screening_error : float
        How far `screen`, on all objects, can misjudge the gap between two candidates.
    spread : float
        The rough standard deviation of one object's term.
    cost : float
        The rough nanoseconds that `values` takes for one candidate.
    """

    tolerance: float
    screening_error: float
    spread: float
    cost: float

    @abstractmethod
    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Give the objective with each candidate's column in the vacancy."""

    def screen(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Estimate `values` quickly."""
        return self.values(columns, vacancy, by_class)

    def allows(
        self, column: Floats, present: Floats, vacancy: Vacancy, by_class: Floats
    ) -> bool:
        """Tell whether `column`, which raises the value, may replace `present`."""
        return True


class GLVQObjective(Objective):
    """Median GLVQ's objective: the mean of ln(4 + mu(y|x))."""

    tolerance = _EXACT_TOLERANCE
    screening_error = 0.0
    spread = 0.05

    def __init__(self, class_sizes: Ints) -> None:
        self.cost = float(class_sizes.sum())

    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Give the mean with each candidate's column in the vacancy."""
        to_own_class = by_class[vacancy.labels, np.arange(by_class.shape[1])]
        values: Floats = kernels.glvq_values(columns, vacancy, to_own_class)
        return values


class ROCObjective(Objective):
    """The smoothed AUROC: eq. 4 of the ROC paper, with the ordering function of eq. 6.

    The paper's K (eq. 7) is ln(pairs * (this + epsilon)), which has the same maxima.

    Attributes
    ----------
    direct : bool
        Whether `values` sums pair by pair. Otherwise it interpolates.
    table : ndarray of shape (n_bins, n_bins)
        The sigmoid of the difference between two bins' centres, for `screen`.
    """

    spread = 0.4

    def __init__(self, class_sizes: Ints, sigma: float) -> None:
        self.sigma = sigma

        # Two classes mirror each other, so only one is counted.
        counted_sizes = class_sizes[:1] if len(class_sizes) == 2 else class_sizes
        n_objects = int(class_sizes.sum())
        direct_cost = _direct_cost(counted_sizes, n_objects, sigma)
        interpolated_cost = len(counted_sizes) * _interpolated_cost(n_objects, sigma)
        self.direct = direct_cost <= max(interpolated_cost, _NEGLIGIBLE_COST)
        if self.direct:
            scoring_cost = 5 * n_objects * len(counted_sizes)
            self.cost = direct_cost + scoring_cost
            self.tolerance = _EXACT_TOLERANCE
        else:
            self.cost = interpolated_cost
            self.tolerance = _INTERPOLATED_TOLERANCE

        # About two bins per sigma, since mu spans a length of 2; in multiples of 16.
        wanted_bins = 16 * np.ceil(0.25 / sigma)
        n_bins = int(np.clip(wanted_bins, _FEWEST_BINS, _MOST_BINS))
        step = 2 / (n_bins - 2)
        centres = np.arange(n_bins) * step
        self.table = expit((centres[:, None] - centres) / sigma).astype(np.float32)
        # Linear binning errs by at most step^2 max|f''| / 8 on each side of a pair, for
        # each candidate.
        self.screening_error = min(1.0, 0.05 * (step / sigma) ** 2 + 1e-5)

    def screen(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Estimate `values` from binned scores."""
        values: Floats = kernels.roc_screen(columns, vacancy, by_class, self.table)
        return values

    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Give the smoothed AUROC with each candidate's column in the vacancy."""
        values: Floats = kernels.roc_values(
            columns, vacancy, by_class, self.sigma, self.direct
        )
        return values


class GEMObjective(ROCObjective):
    """The smoothed AUROC under the paper's generalised expectation maximisation.

    A swap must raise the lower bound of eq. 9. Any that does so also raises K (eq. 8),
    so the costly bound is computed only for swaps that raise K.
    """

    def allows(
        self, column: Floats, present: Floats, vacancy: Vacancy, by_class: Floats
    ) -> bool:
        """Tell whether replacing `present` by `column` raises the bound."""
        gain = kernels.gem_bound_gain(
            column, present, vacancy, by_class, self.sigma, _GEM_OBJECTS_PER_SIDE
        )
        return bool(gain > _EXACT_TOLERANCE)


def _direct_cost(counted_sizes: Ints, n_objects: int, sigma: float) -> float:
    """Estimate the nanoseconds of `direct_pair_mean`, for all counted classes."""
    n_pairs = (counted_sizes * (n_objects - counted_sizes)).sum()
    per_pair = 0.5 if sigma >= SMALLEST_FACTORED_SIGMA else 20
    return float(n_pairs) * per_pair


def _interpolated_cost(n_objects: int, sigma: float) -> float:
    """Estimate the nanoseconds of `interpolated_pair_mean`, for one class."""
    binning = 10 * n_objects
    overhead = 5000
    # There are 16 / sigma bins, and an object fills at most six.
    filled_bins = min(16 / sigma, 6 * n_objects)
    passes_over_all_bins = 50 / sigma
    return binning + overhead + filled_bins * 60 + passes_over_all_bins
