"""Steadies soft-median's regressions on a small cohort, where chance correlations would pick the prototypes."""

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

_SIGNAL_SHARE = 0.95
_STRONGEST = 0.35
# The shrinkage fades to nothing at this many objects.
_ENOUGH_OBJECTS = 600


def steadied_problem(
    features: Floats, targets: Floats, signal: Floats, landmarks: Ints
) -> tuple[Floats, Floats]:
    """The Gram matrix and moments of centred columns, shrunk towards a factor model.

    The factors are the leading components of the `landmarks` columns that carry nearly all of `signal`. The model takes
    what is left of each column to be its own noise, unrelated to the other columns and to the targets.
    """
    moments = features.T @ targets.astype(features.dtype)
    strength = _STRONGEST * (1 - len(features) / _ENOUGH_OBJECTS)
    if strength <= 0:
        return features.T @ features, moments
    spanning = features[:, landmarks].astype(np.float64)
    variances, directions = np.linalg.eigh(spanning.T @ spanning)
    variances = np.maximum(variances[::-1], 1e-12 * variances[-1] + 1e-300)
    components = spanning @ (directions[:, ::-1] / np.sqrt(variances))
    carried = np.cumsum(((components.T @ signal) ** 2).sum(axis=1))
    count = np.searchsorted(carried, _SIGNAL_SHARE * (signal**2).sum()) + 1
    # Equal variances leave their directions to rounding, so the cut never falls between them.
    factors = components[:, variances >= variances[:count][-1] * (1 - 1e-3)]
    loadings = factors.T.astype(features.dtype) @ features
    stacked = np.concatenate([features, loadings * (strength / (1 - strength)) ** 0.5])
    stacked *= (1 - strength) ** 0.5
    gram = stacked.T @ stacked
    np.fill_diagonal(gram, np.einsum("nm,nm->m", features, features))
    return gram, (1 - strength) * moments + strength * loadings.T @ (
        factors.T @ targets
    )
