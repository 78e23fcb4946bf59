"""Picks the few columns that serve a linear model best: forward selection, then swaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from protolvq.algorithms.median.start import first_best
from protolvq.data.arrays import Floats, Ints

_HARDEST_PAIRS = 100
# Swapping costs the fourth power of the size, and gains little once there are this many columns.
_MOST_TO_SWAP = 100


@dataclass(frozen=True)
class Regressions:
    """One ridge problem for each kernel: `grams` is kernels x m x m, `moments` kernels x m x classes."""

    grams: Floats
    moments: Floats

    @classmethod
    def with_ridge(cls, problems: Sequence[tuple[Floats, Floats]], ridge: float) -> Self:
        grams, moments = map(np.array, zip(*problems, strict=True))
        for gram in grams:
            gram[np.diag_indices_from(gram)] += ridge * gram.diagonal().mean() + 1e-14
        return cls(grams, moments)

    def only(self, kernel: int) -> Self:
        return type(self)(self.grams[kernel : kernel + 1], self.moments[kernel : kernel + 1])

    def coefficients(self, chosen: list[int]) -> Floats:
        return np.linalg.solve(self.grams[:, chosen][:, :, chosen], self.moments[:, chosen])

    def explained(self, chosen: list[int]) -> Floats:
        return np.asarray((self.coefficients(chosen) * self.moments[:, chosen]).sum(axis=(1, 2)))

    def _leftovers(self, chosen: list[int]) -> tuple[Floats, Floats]:
        """Each column's moments and variance once the chosen ones have explained what they can."""
        rows = self.grams[:, chosen]
        projections = np.linalg.inv(rows[:, :, chosen]) @ rows
        residuals = self.moments - projections.transpose(0, 2, 1) @ self.moments[:, chosen]
        novelty = np.einsum("kmm->km", self.grams) - np.einsum("kpm,kpm->km", projections, rows)
        return residuals, np.maximum(novelty, 1e-15)

    def _merits(self, chosen: list[int], residuals: Floats, novelty: Floats) -> Floats:
        return np.asarray((residuals**2).sum(axis=2) / novelty)

    def gains(self, chosen: list[int], classes: Ints) -> Floats:
        """What adding each column is worth, over all kernels. It must vote for its own class to count."""
        residuals, novelty = self._leftovers(chosen)
        faithful = residuals[:, np.arange(len(classes)), classes] > 0
        return np.asarray((faithful * self._merits(chosen, residuals, novelty)).sum(axis=0))


class Discriminant(Regressions):
    """Linear discriminant analysis on one kernel: `grams` is the covariance within classes, `moments` their means.

    Least squares would spend columns on classes that are far apart already. This lowers the sum over
    pairs of exp(-Mahalanobis distance^2 / 8), the Bhattacharyya bound on confusing them.
    """

    def _merits(self, chosen: list[int], residuals: Floats, novelty: Floats) -> Floats:
        products = self.moments[0, chosen].T @ self.coefficients(chosen)[0]
        first, second = np.triu_indices(len(products), 1)
        separation = products[first, first] + products[second, second] - 2 * products[first, second]
        hard = np.argsort(separation, kind="stable")[: max(_HARDEST_PAIRS, 2 * len(products))]
        added = (residuals[:, :, first[hard]] - residuals[:, :, second[hard]]) ** 2 / novelty[:, :, None]
        return np.asarray(-np.expm1(-added / 8) @ np.exp((separation.min() - separation[hard]) / 8))


@dataclass(frozen=True)
class Quota:
    """`total` columns, with at least `fewest[k]` from class k."""

    classes: Ints
    fewest: Ints
    total: int

    def best_addition(self, regressions: Regressions, chosen: list[int]) -> int:
        lacking = np.maximum(self.fewest - np.bincount(self.classes[chosen], minlength=len(self.fewest)), 0)
        gains = regressions.gains(chosen, self.classes)
        if lacking.sum() >= self.total - len(chosen):
            gains[lacking[self.classes] == 0] = -1
        gains[chosen] = -1
        return first_best(gains, 1e-7 * abs(gains.max()))

    def swap_each(self, regressions: Regressions, chosen: list[int]) -> None:
        for slot in range(len(chosen) if len(chosen) <= _MOST_TO_SWAP else 0):
            chosen[slot] = self.best_addition(regressions, chosen[:slot] + chosen[slot + 1 :])


def choose_columns(regressions: Regressions, quota: Quota) -> tuple[list[int], int]:
    """The columns, and the kernel that suits them. Columns that serve every kernel are seldom flukes."""
    chosen: list[int] = []
    while len(chosen) < quota.total:
        chosen.append(quota.best_addition(regressions, chosen))
    for _ in range(2):
        quota.swap_each(regressions, chosen)
    explained = regressions.explained(chosen)
    return chosen, first_best(explained, 1e-7 * explained.max())
