"""What the swap search maximises: a quick estimate to rank candidates, and the real value to accept one."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.median import kernels
from protolvq.prototypes.median.kernels import Vacancy

_MOST_BINS = 256
_GEM_OBJECTS_PER_SIDE = 1000


class Objective(ABC):
    tolerance: float
    """A smaller rise is rounding, not progress."""
    screening_error: float
    """How far `screen`, on all objects, can misjudge the gap between two candidates."""
    spread: float
    """Rough standard deviation of one object's term."""
    cost: float
    """Rough nanoseconds that `values` takes for one candidate."""

    @abstractmethod
    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Give the objective with each candidate's column in the vacancy."""

    def screen(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        """Estimate `values` quickly."""
        return self.values(columns, vacancy, by_class)

    def allows(
        self, column: Floats, present: Floats, vacancy: Vacancy, by_class: Floats
    ) -> bool:
        """Whether to take a swap that raises the value."""
        return True


class GLVQObjective(Objective):
    """The mean of ln(4 + mu(y|x))."""

    tolerance = 1e-13
    screening_error = 0.0
    spread = 0.05

    def __init__(self, class_sizes: Ints) -> None:
        self.cost = float(class_sizes.sum())

    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        own = by_class[vacancy.labels, np.arange(by_class.shape[1])]
        values: Floats = kernels.glvq_values(columns, vacancy, own)
        return values


class ROCObjective(Objective):
    """The smoothed AUROC. The paper's K is ln(pairs * (this + eps)), which has the same maxima."""

    spread = 0.4

    def __init__(self, class_sizes: Ints, sigma: float) -> None:
        self.sigma = sigma
        sides = class_sizes[:1] if len(class_sizes) == 2 else class_sizes
        size = int(class_sizes.sum())
        direct_cost = float((sides * (size - sides)).sum()) * (
            0.5 if sigma >= 1 / 300 else 20
        )
        interpolated_cost = len(sides) * (
            10 * size + 5000 + min(16 / sigma, 6 * size) * 60 + 50 / sigma
        )
        self.direct = direct_cost <= max(interpolated_cost, 20_000)
        self.cost = (
            direct_cost + 5 * size * len(sides) if self.direct else interpolated_cost
        )
        self.tolerance = 1e-13 if self.direct else 3e-8

        bins = int(np.clip(16 * np.ceil(0.25 / sigma), 32, _MOST_BINS))
        step = 2 / (bins - 2)
        centres = np.arange(bins) * step
        self.table = expit((centres[:, None] - centres) / sigma).astype(np.float32)
        # Linear binning errs by at most step^2 max|f''| / 8 on each side of a pair, for each candidate.
        self.screening_error = min(1.0, 0.05 * (step / sigma) ** 2 + 1e-5)

    def screen(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        values: Floats = kernels.roc_screen(columns, vacancy, by_class, self.table)
        return values

    def values(self, columns: Floats, vacancy: Vacancy, by_class: Floats) -> Floats:
        values: Floats = kernels.roc_values(
            columns, vacancy, by_class, self.sigma, self.direct
        )
        return values


class GEMObjective(ROCObjective):
    """The paper's solver. A swap that raises its bound raises K, so only those need the costly bound."""

    def allows(
        self, column: Floats, present: Floats, vacancy: Vacancy, by_class: Floats
    ) -> bool:
        gain = kernels.gem_bound_gain(
            column, present, vacancy, by_class, self.sigma, _GEM_OBJECTS_PER_SIDE
        )
        return bool(gain > 1e-13)
