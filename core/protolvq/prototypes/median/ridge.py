"""Ridge regressions of the labels that score each object with its own group left out, and how they are averaged."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import strtri

from protolvq.dataset.arrays import Floats, Ints
from protolvq.prototypes.calibration import fit_calibration

# Regressions within a few units of log likelihood of the best all count.
_AVERAGING_TEMPERATURE = 3.0
_LARGEST_BLOCK = 64


class Opinion(NamedTuple):
    """One regression's left-out scores as calibrated logits, which are `slope` times the scores plus an offset."""

    loss: float
    slope: float
    logits: Floats


def _invert_lower(factor: Floats) -> None:
    """In place, and by halves, since SciPy's triangular inverse holds the GIL and NumPy's products do not."""
    if len(factor) <= _LARGEST_BLOCK:
        factor[:] = strtri(factor, lower=True)[0]
        return
    half = len(factor) // 2
    first, below, second = factor[:half, :half], factor[half:, :half], factor[half:, half:]
    _invert_lower(first)
    _invert_lower(second)
    np.negative(second @ (below @ first), out=below)


class LeftOut:
    """Labels to regress on. `targets` is objects x classes: the centred indicator of each class."""

    def __init__(self, labels: Ints, groups: Ints) -> None:
        self.labels, self.groups = labels, np.unique(groups, return_inverse=True)[1]
        indicators = np.eye(labels.max() + 1)[labels]
        self.targets = indicators - indicators.mean(axis=0)
        self.group_count = int(self.groups.max()) + 1
        # Leaving a group out shifts the mean against its class, which would read as a wrong-way signal.
        self._baseline = self._by_group(np.zeros((len(labels), 1)), np.zeros((1, 1)), self.targets[None], True)[0]

    @cached_property
    def _by_size(self) -> list[Ints]:
        """For each group size, a groups x size array of positions."""
        order = np.argsort(self.groups, kind="stable")
        sizes = np.bincount(self.groups)[self.groups[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def _by_group(self, basis: Floats, scales: Floats, values: Floats, is_hat: bool) -> Floats:
        """For each row of `scales` and of `values`, solves with each group's block of M = basis diag(scales) basis'.

        With `is_hat` the matrix is I - M - 1/n instead, which turns residuals into those of a group left out.
        """
        identity, sign, constant = (1 + 1e-9, -1, -1 / len(basis)) if is_hat else (0, 1, 0)
        if self.group_count == len(basis):
            diagonals = (scales @ (basis * basis).T).astype(np.float64)
            return np.asarray(values / (identity + sign * diagonals + constant)[:, :, None])
        result = np.empty(values.shape)
        for positions in self._by_size:
            rows = basis[positions].astype(np.float64)
            for case, scale in enumerate(scales):
                blocks = (
                    identity * np.eye(positions.shape[1]) + sign * (rows * scale) @ rows.transpose(0, 2, 1) + constant
                )
                result[case, positions] = np.linalg.solve(blocks, values[case, positions])
        return result

    def on_features(self, features: Floats, penalties: Sequence[float]) -> Floats:
        """Left-out scores, penalties x objects x classes. A penalty of 1 is a feature's mean sum of squares."""
        features = features - features.mean(axis=0, dtype=np.float64)
        strengths, directions = np.linalg.eigh(features.T @ features)
        strengths, components = np.maximum(strengths, 0), features @ directions
        scales = 1 / (strengths + np.array(penalties)[:, None] * strengths.mean() + 1e-12)
        fitted = components @ (scales[:, :, None] * (components.T @ self.targets))
        return np.asarray(self._baseline - self._by_group(components, scales, self.targets - fitted, True))

    def on_kernel(self, kernel: Floats, penalty: float) -> tuple[Floats, Floats]:
        """Left-out scores and each object's weight, both objects x classes.

        The kernel is positive semidefinite and in single precision, which halves the time. Adding 1 gives an intercept.
        """
        penalised = kernel + 1
        penalised.flat[:: len(kernel) + 1] += penalty
        factor = cholesky(penalised.T, lower=True, overwrite_a=True, check_finite=False)
        _invert_lower(factor)
        weights = (factor.T @ (factor @ self.targets.astype(np.float32))).astype(np.float64)
        residuals = self._by_group(factor.T, np.ones((1, len(kernel)), np.float32), weights[None], False)[0]
        return self._baseline - residuals, weights

    def opinion(self, scores: Floats) -> Opinion:
        calibration, loss = fit_calibration(scores, self.labels)
        return Opinion(loss, calibration.gamma, calibration.gamma * scores + calibration.log_pi)

    def merits(self, opinions: Sequence[Opinion]) -> Floats:
        """Each opinion's share of the average."""
        losses = np.array([opinion.loss for opinion in opinions]) * self.group_count
        merits = np.exp((losses.min() - losses) / _AVERAGING_TEMPERATURE)
        return np.asarray(merits / merits.sum())
