"""Ridge regression of the classes on features, with leave-one-group-out scores.

No group is really left out. With the hat matrix H, which maps targets to fitted values,
the residuals that group g would have in a fit without it are

    (I - H_gg)^-1 r_g        r: the residuals of the fit on all objects

For single objects this is the PRESS residual, r_i / (1 - h_ii).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class

# In units of the Gram matrix's mean eigenvalue.
_PENALTIES = np.logspace(-4, 1.5, 12)
# A little above 1, so that I - H can be solved even where a fit is exact.
_ONE = 1 + 1e-9
_LARGEST_UNDIVIDED = 100


class Ridge(NamedTuple):
    """A fit in its dual form. Scores are centred: they add up to 0 over the classes.

    Attributes
    ----------
    coefficients : ndarray
        Objects x classes. A new object's scores are its row of the centred Gram matrix
        times these.
    left_out : ndarray
        Objects x classes: the scores from a fit without the object's own group, less
        that fit's mean.
    errors, wrong : ndarray
        Each object's squared error in `left_out`, and whether another class scores
        highest there.
    strengths, axes : ndarray
        The Gram matrix's eigenvalues, in rising order, and its eigenvectors.
    """

    coefficients: Floats
    left_out: Floats
    errors: Floats
    wrong: Bools
    strengths: Floats
    axes: Floats


def _inverse_factor(matrix: Floats) -> Floats:
    """Give L^-1, where L L' is a positive definite matrix in single precision.

    It goes by halves. Products are twice as fast as LAPACK's inversion, and unlike
    SciPy's wrappers they let other threads run.
    """
    if len(matrix) <= _LARGEST_UNDIVIDED:
        factor, failure = scipy.linalg.lapack.spotrf(matrix, lower=True)
        if failure:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        whole: Floats = scipy.linalg.lapack.strtri(factor, lower=True)[0]
        return whole
    first = slice(len(matrix) // 2)
    second = slice(len(matrix) // 2, None)
    of_first = _inverse_factor(matrix[first, first])
    below = matrix[second, first] @ of_first.T
    of_second = _inverse_factor(matrix[second, second] - below @ below.T)

    inverse = np.zeros_like(matrix)
    inverse[first, first] = of_first
    inverse[second, second] = of_second
    inverse[second, first] = -(of_second @ below) @ of_first
    return inverse


class LeftOut:
    """Labels to regress on, and the groups to leave out one at a time.

    Attributes
    ----------
    masses : ndarray
        Objects x classes, as in `Cohort.masses`.
    shares : ndarray
        Each class's share of them.
    targets : ndarray
        The masses, centred.
    groups : ndarray
        Each object's group, numbered from 0 to `group_count` - 1.
    """

    def __init__(self, masses: Floats, groups: Ints) -> None:
        self.masses = masses
        _, self.groups = np.unique(groups, return_inverse=True)
        self.group_count = int(self.groups.max()) + 1
        self.shares = masses.sum(axis=0) / masses.sum()
        # Scaling an object's target by its weight is, to first order, the weighted
        # regression.
        self.targets = masses - masses.sum(axis=1, keepdims=True) * self.shares
        # Leaving a group out shifts the mean against its class, which would read as a
        # wrong-way signal. So scores are taken against a fit of the mean alone.
        no_features = np.zeros((len(masses), 1))
        (self._baseline,) = self._left_out_residuals(
            no_features, np.zeros((1, 1)), self.targets[None]
        )

    @cached_property
    def _by_size(self) -> list[Ints]:
        """For each size of group, a groups x size array of positions."""
        order = np.argsort(self.groups, kind="stable")
        sizes = np.bincount(self.groups)[self.groups[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def _left_out_residuals(
        self, basis: Floats, scales: Floats, residuals: Floats
    ) -> Floats:
        """Give (I - H_gg)^-1 r_g for every group g, and for each of several fits.

        H = basis diag(scales) basis' + 1/n, where the last term is the intercept's.
        `scales` is fits x axes, and `residuals` fits x objects x classes.
        """
        of_intercept = 1 / len(basis)
        if self.group_count == len(basis):
            leverages = (scales @ (basis * basis).T).astype(np.float64)
            return np.asarray(residuals / (_ONE - leverages - of_intercept)[:, :, None])
        left_out = np.empty(residuals.shape)
        for positions in self._by_size:
            rows = basis[positions].astype(np.float64)
            identity = _ONE * np.eye(positions.shape[1])
            for fit, scale in enumerate(scales):
                hat_blocks = (rows * scale) @ rows.transpose(0, 2, 1)
                blocks = identity - hat_blocks - of_intercept
                own = residuals[fit, positions]
                left_out[fit, positions] = np.linalg.solve(blocks, own)
        return left_out

    def on_features(self, features: Floats, penalties: Sequence[float]) -> Floats:
        """Give left-out scores as penalties x objects x classes.

        A penalty of 1 is a feature's mean sum of squares.
        """
        features = features - features.mean(axis=0, dtype=np.float64)
        eigenvalues, directions = np.linalg.eigh(features.T @ features)
        eigenvalues = np.maximum(eigenvalues, 0)
        components = features @ directions
        ridges = np.array(penalties)[:, None] * eigenvalues.mean()
        scales = 1 / (eigenvalues + ridges + 1e-12)
        coefficients = scales[:, :, None] * (components.T @ self.targets)
        residuals = self.targets - components @ coefficients
        left_out = self._left_out_residuals(components, scales, residuals)
        return np.asarray(self._baseline - left_out)

    def on_gram(self, gram: Floats) -> Ridge:
        """Fit on the objects' inner products, with the penalty that predicts best."""
        gram = gram - gram.mean(axis=0, dtype=np.float64)
        gram -= gram.mean(axis=1, keepdims=True)
        eigenvalues, axes = np.linalg.eigh(gram)
        eigenvalues = np.maximum(eigenvalues, 0)

        # Along each axis, a fit keeps the share e / (e + penalty) of the targets.
        penalties = _PENALTIES * (eigenvalues.mean() or 1.0)
        shrinkage = eigenvalues / (eigenvalues + penalties[:, None])
        along_axes = shrinkage[:, :, None] * (axes.T @ self.targets)
        residuals = self.targets - axes @ along_axes
        left_out = self._left_out_residuals(axes, shrinkage, residuals)

        # Without its only group a class is unknown, so such objects are not left out,
        # and choose no penalty.
        labels = self.masses.argmax(axis=1)
        groups_per_class = units_per_class(labels, self.groups, len(self.shares))
        can_leave_out = (groups_per_class > 1)[labels, None]
        errors = np.where(can_leave_out, left_out**2, 0).sum(axis=2)
        best = int(errors.sum(axis=1).argmin())

        in_sample = self.targets - residuals[best]
        scores = np.where(can_leave_out, self._baseline - left_out[best], in_sample)
        return Ridge(
            coefficients=residuals[best] / penalties[best],
            left_out=scores,
            errors=errors[best],
            wrong=(scores + self.shares).argmax(axis=1) != labels,
            strengths=eigenvalues,
            axes=axes,
        )

    def on_kernel(self, kernel: Floats, penalty: float) -> tuple[Floats, Floats]:
        """Give left-out scores and each object's weight, both objects x classes.

        The kernel is positive semidefinite, and in single precision, which halves the
        time. Adding 1 to it gives an intercept:

            A       = (kernel + 1 + penalty I)^-1
            weights = A targets
            the residuals of a group g that is left out = (A_gg)^-1 weights_g
        """
        penalised = kernel + 1
        penalised.flat[:: len(kernel) + 1] += penalty
        # With the Cholesky factor L, A = (L^-1)' L^-1.
        inverse = _inverse_factor(penalised)
        weights = inverse.T @ (inverse @ self.targets.astype(np.float32))
        weights = weights.astype(np.float64)
        return self._baseline - self._solved_by_group(inverse.T, weights), weights

    def _solved_by_group(self, basis: Floats, values: Floats) -> Floats:
        """Give (A_gg)^-1 values_g for every group g, where A = basis basis'."""
        if self.group_count == len(basis):
            diagonal = np.einsum("na,na->n", basis, basis)
            return np.asarray(values / diagonal[:, None])
        solved = np.empty(values.shape)
        for positions in self._by_size:
            rows = basis[positions].astype(np.float64)
            # Given one array twice, BLAS takes another routine, which rounds otherwise.
            blocks = rows.copy(order="K") @ rows.transpose(0, 2, 1)
            solved[positions] = np.linalg.solve(blocks, values[positions])
        return solved
