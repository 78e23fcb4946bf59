"""Steadies soft-median's regressions on a small cohort, where chance correlations would pick the prototypes."""

import numpy as np

from protolvq.data.arrays import Floats

_SIGNAL_SHARE = 0.95
_STRONGEST = 0.35
# The shrinkage fades to nothing at this many objects.
_ENOUGH_OBJECTS = 600


def steadied_problem(features: Floats, targets: Floats, signal: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix and moments of centred columns, shrunk towards a factor model.

    The factors are the leading components that carry nearly all of `signal`. The model takes what is left of each
    column to be its own noise, unrelated to the other columns and to the targets.
    """
    gram, moments = features.T @ features, features.T @ targets
    strength = _STRONGEST * (1 - len(features) / _ENOUGH_OBJECTS)
    if strength <= 0:
        return gram, moments
    variances, directions = np.linalg.eigh(gram)
    variances, directions = np.maximum(variances[::-1], 1e-12), directions[:, ::-1]
    carried = np.cumsum(((features @ directions).T @ signal) ** 2 / variances[:, None], axis=0).sum(axis=1)
    factors = np.searchsorted(carried, _SIGNAL_SHARE * (signal**2).sum()) + 1
    # Equal variances leave their directions to rounding, so the cut never falls between them.
    is_noise = variances < variances[:factors][-1] * (1 - 1e-3)
    noise = directions[:, is_noise]
    chance = (noise * variances[is_noise]) @ noise.T
    np.fill_diagonal(chance, 0)
    return gram - strength * chance, moments - strength * noise @ (noise.T @ moments)
