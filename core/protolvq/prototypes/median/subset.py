"""Picks the few columns that serve a linear model best: forward selection, then swaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.median.start import first_best
from protolvq.prototypes.median.stepwise import Aim, forward_and_swap

# Swapping gains little once there are this many columns.
_MOST_TO_SWAP = 100
_SWEEPS = 2


@dataclass(frozen=True)
class Regressions:
    """One ridge problem for each kernel: its m x m Gram matrix in single precision, and its m x targets moments."""

    grams: Floats
    moments: Floats
    aim: Aim

    @classmethod
    def with_ridge(
        cls, problems: Sequence[tuple[Floats, Floats]], ridge: float, aim: Aim
    ) -> Self:
        grams = np.array([gram for gram, _ in problems], np.float32)
        for gram in grams:
            gram.flat[:: len(gram) + 1] += ridge * gram.diagonal().mean() + 1e-14
        return cls(
            grams, np.array([moments for _, moments in problems], np.float64), aim
        )

    def coefficients(self, kernel: int, chosen: Ints) -> Floats:
        return np.linalg.solve(
            self.grams[kernel][np.ix_(chosen, chosen)], self.moments[kernel, chosen]
        )

    def best_kernel(self, chosen: Ints) -> int:
        """The one under which these columns explain most."""
        explained = np.array(
            [
                (self.coefficients(k, chosen) * each[chosen]).sum()
                for k, each in enumerate(self.moments)
            ]
        )
        return first_best(explained, 1e-7 * explained.max())


@dataclass(frozen=True)
class Quota:
    """`total` columns, with at least `fewest[k]` from class k. `classes` holds each column's class."""

    classes: Ints
    fewest: Ints
    total: int


def choose_columns(regressions: Regressions, quota: Quota) -> Ints:
    """The columns, in order. Those that serve every kernel are seldom flukes, so their gains are added up."""
    chosen = forward_and_swap(
        regressions.grams,
        np.ascontiguousarray(regressions.moments.transpose(0, 2, 1)),
        regressions.aim.value,
        quota.classes.astype(np.int64),
        quota.fewest.astype(np.int64),
        quota.total,
        _SWEEPS if quota.total <= _MOST_TO_SWAP else 0,
    )
    return np.sort(chosen)
