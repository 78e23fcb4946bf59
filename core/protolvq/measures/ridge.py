"""Ridge regression of the classes on features, with the scores that each object would get were its group unknown."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class

# In units of the Gram matrix's mean eigenvalue.
_PENALTIES = np.logspace(-4, 1.5, 12)


class Ridge(NamedTuple):
    """A fit in its dual form. Scores are centred, so that they add up to 0 over the classes.

    Attributes
    ----------
    coefficients : ndarray
        Objects x classes. A new object's scores are its row of the centred Gram matrix times these.
    left_out : ndarray
        Objects x classes: the scores from a fit without the object's own group, less that fit's mean.
    errors, wrong : ndarray
        Each object's squared error in `left_out`, and whether another class scores highest there.
    strengths, axes : ndarray
        The Gram matrix's eigenvalues, in rising order, and its eigenvectors.
    """

    coefficients: Floats
    left_out: Floats
    errors: Floats
    wrong: Bools
    strengths: Floats
    axes: Floats


class LeftOut:
    """Labels to regress on. `masses` is as in `Cohort`, and `targets` is that, centred."""

    def __init__(self, masses: Floats, groups: Ints) -> None:
        self.masses, self.groups = masses, np.unique(groups, return_inverse=True)[1]
        self.shares = masses.sum(axis=0) / masses.sum()
        # Scaling an object's target by its weight is, to first order, the weighted regression.
        self.targets = masses - masses.sum(axis=1, keepdims=True) * self.shares
        self.group_count = int(self.groups.max()) + 1
        # Leaving a group out shifts the mean against its class, which would read as a wrong-way signal.
        self._baseline = self._by_group(
            np.zeros((len(masses), 1)), np.zeros((1, 1)), self.targets[None], True
        )[0]

    @cached_property
    def _by_size(self) -> list[Ints]:
        """For each group size, a groups x size array of positions."""
        order = np.argsort(self.groups, kind="stable")
        sizes = np.bincount(self.groups)[self.groups[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def _by_group(
        self, basis: Floats, scales: Floats, values: Floats, is_hat: bool
    ) -> Floats:
        """For each row of `scales` and of `values`, solves with each group's block of M = basis diag(scales) basis'.

        With `is_hat` the matrix is I - M - 1/n instead, which turns residuals into those of a group left out.
        """
        identity, sign, constant = (
            (1 + 1e-9, -1, -1 / len(basis)) if is_hat else (0, 1, 0)
        )
        if self.group_count == len(basis):
            diagonals = (scales @ (basis * basis).T).astype(np.float64)
            return np.asarray(
                values / (identity + sign * diagonals + constant)[:, :, None]
            )
        result = np.empty(values.shape)
        for positions in self._by_size:
            rows = basis[positions].astype(np.float64)
            for case, scale in enumerate(scales):
                blocks = (
                    identity * np.eye(positions.shape[1])
                    + sign * (rows * scale) @ rows.transpose(0, 2, 1)
                    + constant
                )
                result[case, positions] = np.linalg.solve(
                    blocks, values[case, positions]
                )
        return result

    def on_features(self, features: Floats, penalties: Sequence[float]) -> Floats:
        """Left-out scores, penalties x objects x classes. A penalty of 1 is a feature's mean sum of squares."""
        features = features - features.mean(axis=0, dtype=np.float64)
        strengths, directions = np.linalg.eigh(features.T @ features)
        strengths, components = np.maximum(strengths, 0), features @ directions
        scales = 1 / (
            strengths + np.array(penalties)[:, None] * strengths.mean() + 1e-12
        )
        fitted = components @ (scales[:, :, None] * (components.T @ self.targets))
        return np.asarray(
            self._baseline
            - self._by_group(components, scales, self.targets - fitted, True)
        )

    def on_gram(self, gram: Floats) -> Ridge:
        """Fit on the objects' inner products, with the penalty whose left-out error is least."""
        gram = gram - gram.mean(axis=0, dtype=np.float64)
        gram -= gram.mean(axis=1, keepdims=True)
        strengths, axes = np.linalg.eigh(gram)
        strengths, labels = np.maximum(strengths, 0), self.masses.argmax(axis=1)
        penalties = _PENALTIES * (strengths.mean() or 1.0)
        fitted = strengths / (strengths + penalties[:, None])
        residuals = self.targets - axes @ (fitted[:, :, None] * (axes.T @ self.targets))
        # Without its only group a class is unknown, so such objects are not left out, and choose no penalty.
        spared = (units_per_class(labels, self.groups, len(self.shares)) > 1)[
            labels, None
        ]
        left_out = self._by_group(axes, fitted, residuals, True)
        errors = (spared * left_out**2).sum(axis=2)
        best = int(errors.sum(axis=1).argmin())
        scores = np.where(
            spared, self._baseline - left_out[best], self.targets - residuals[best]
        )
        wrong = (scores + self.shares).argmax(axis=1) != labels
        return Ridge(
            residuals[best] / penalties[best],
            scores,
            errors[best],
            wrong,
            strengths,
            axes,
        )

    def on_kernel(self, kernel: Floats, penalty: float) -> tuple[Floats, Floats]:
        """Left-out scores and each object's weight, both objects x classes.

        The kernel is positive semidefinite and in single precision, which halves the time. Adding 1 gives an intercept.
        """
        penalised = kernel + 1
        penalised.flat[:: len(kernel) + 1] += penalty
        factor = scipy.linalg.cholesky(
            penalised.T, lower=True, overwrite_a=True, check_finite=False
        )
        factor = scipy.linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        weights = (factor.T @ (factor @ self.targets.astype(np.float32))).astype(
            np.float64
        )
        residuals = self._by_group(
            factor.T, np.ones((1, len(kernel)), np.float32), weights[None], False
        )[0]
        return self._baseline - residuals, weights
