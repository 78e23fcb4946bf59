"""Steadies soft-median's regressions on a small cohort.

Without it, chance correlations between columns would pick the prototypes there.
"""

import numpy as np

from protolvq.dataset.arrays import Floats

# The share of the signal's sum of squares that the factors carry.
_SIGNAL_SHARE = 0.95
_STRONGEST = 0.35
# The shrinkage fades to nothing at this many objects.
_ENOUGH_OBJECTS = 600
# Variances that differ by less than this share count as equal.
_EQUAL_VARIANCES = 1e-3


def steadied_problem(
    features: Floats, targets: Floats, factors: Floats | None
) -> tuple[Floats, Floats]:
    """Give a regression's Gram matrix and moments, shrunk towards a factor model.

    The model takes what the factors leave of each column to be its own noise, unrelated
    to the other columns and to the targets. With features X, targets Y, factors F,
    loadings L = F'X and a strength s that falls with the number of objects:

        gram    = (1 - s) X'X + s L'L,  but with the diagonal of X'X
        moments = (1 - s) X'Y + s L'F'Y

    Parameters
    ----------
    features : ndarray of shape (n_objects, n_columns)
        Centred.
    targets : ndarray of shape (n_objects, n_targets)
    factors : ndarray or None
        As `leading_factors` gives them.

    Returns
    -------
    gram : ndarray of shape (n_columns, n_columns)
    moments : ndarray of shape (n_columns, n_targets)
    """
    moments = features.T @ targets.astype(features.dtype)
    if factors is None:
        return features.T @ features, moments

    strength = _STRONGEST * (1 - len(features) / _ENOUGH_OBJECTS)
    loadings = factors.T.astype(features.dtype) @ features

    # With L stacked below X, one product gives both terms of the Gram matrix.
    loading_weight = (strength / (1 - strength)) ** 0.5
    stacked = np.concatenate([features, loadings * loading_weight])
    stacked *= (1 - strength) ** 0.5
    gram = stacked.T @ stacked
    np.fill_diagonal(gram, np.einsum("nm,nm->m", features, features))

    factor_moments = factors.T @ targets
    return gram, (1 - strength) * moments + strength * loadings.T @ factor_moments


def leading_factors(columns: Floats, signal: Floats) -> Floats | None:
    """Give objects x factors: the first components, which carry most of `signal`.

    `columns` are centred. None where there are enough objects to need no shrinkage.
    """
    if len(columns) >= _ENOUGH_OBJECTS:
        return None
    columns = columns.astype(np.float64)
    variances, directions = np.linalg.eigh(columns.T @ columns)
    floor = 1e-12 * variances[-1] + 1e-300
    # The strongest first, and each of length 1.
    variances = np.maximum(variances[::-1], floor)
    components = columns @ (directions[:, ::-1] / np.sqrt(variances))

    carried = ((components.T @ signal) ** 2).sum(axis=1)
    needed = _SIGNAL_SHARE * (signal**2).sum()
    n_factors = np.searchsorted(np.cumsum(carried), needed) + 1
    # Equal variances leave their directions to rounding, so the cut never falls between
    # them.
    weakest = variances[:n_factors][-1]
    factors: Floats = components[:, variances >= weakest * (1 - _EQUAL_VARIANCES)]
    return factors
