"""Picks the few columns that serve a linear model best.

It selects forwards, and then swaps. The compiled steps are in `stepwise`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.median.start import RELATIVE_TIE, first_best
from protolvq.prototypes.median.stepwise import Aim, forward_and_swap

# Swapping gains little once there are this many columns.
_MOST_TO_SWAP = 100
_SWEEPS = 2
# Keeps a Gram matrix of zeros invertible.
_SMALLEST_PENALTY = 1e-14


def add_ridge(gram: Floats, ridge: float) -> None:
    """Add `ridge` times the mean of a Gram matrix's diagonal to it, in place."""
    gram.flat[:: len(gram) + 1] += ridge * gram.diagonal().mean() + _SMALLEST_PENALTY


@dataclass(frozen=True)
class Regressions:
    """One ridge regression for each kernel, of targets Y on that kernel's features X.

    Attributes
    ----------
    grams : ndarray of shape (n_kernels, n_columns, n_columns)
        X'X with the ridge added, in single precision.
    moments : ndarray of shape (n_kernels, n_columns, n_targets)
        X'Y.
    aim : Aim
        What makes a column worth choosing.
    """

    grams: Floats
    moments: Floats
    aim: Aim

    @classmethod
    def with_ridge(
        cls, problems: Sequence[tuple[Floats, Floats]], ridge: float, aim: Aim
    ) -> Self:
        """Stack each kernel's Gram matrix and moments, and add the ridge."""
        grams = np.array([gram for gram, _ in problems], np.float32)
        for gram in grams:
            add_ridge(gram, ridge)
        moments = np.array([moments for _, moments in problems], np.float64)
        return cls(grams, moments, aim)

    def gram_among(self, kernel: int, chosen: Ints) -> Floats:
        """Give one kernel's Gram matrix of the chosen columns."""
        gram: Floats = self.grams[kernel][np.ix_(chosen, chosen)]
        return gram

    def coefficients(self, kernel: int, chosen: Ints) -> Floats:
        """Solve one kernel's regression on some columns, and give chosen x targets."""
        gram = self.gram_among(kernel, chosen)
        return np.linalg.solve(gram, self.moments[kernel, chosen])

    def best_kernel(self, chosen: Ints) -> int:
        """Find the kernel under which the chosen columns explain most."""
        explained = np.empty(len(self.grams))
        for kernel, moments in enumerate(self.moments):
            coefficients = self.coefficients(kernel, chosen)
            explained[kernel] = (coefficients * moments[chosen]).sum()
        return first_best(explained, tolerance=RELATIVE_TIE * explained.max())


@dataclass(frozen=True)
class Quota:
    """How many columns to choose: `total`, with at least `fewest[k]` from class k.

    `classes` holds each column's class.
    """

    classes: Ints
    fewest: Ints
    total: int


def choose_columns(regressions: Regressions, quota: Quota) -> Ints:
    """Choose the columns that serve the regressions best, and give them sorted.

    Columns that serve every kernel are seldom flukes, so their gains are added up.
    """
    sweeps = _SWEEPS if quota.total <= _MOST_TO_SWAP else 0
    chosen = forward_and_swap(
        grams=regressions.grams,
        moments=np.ascontiguousarray(regressions.moments.transpose(0, 2, 1)),
        aim=regressions.aim.value,
        classes=quota.classes.astype(np.int64),
        fewest=quota.fewest.astype(np.int64),
        total=quota.total,
        sweeps=sweeps,
    )
    return np.sort(chosen)
