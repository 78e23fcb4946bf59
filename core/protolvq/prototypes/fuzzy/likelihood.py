"""SNPC's model with one prototype per class, fitted by penalised likelihood.

With a shared metric, softmax(-d / width) is a multinomial logistic model. So that is
fitted in place of a descent on the local cost, and its planes are turned into
prototypes. `auto` offers it because nothing steadier exists for many features and few
patients.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.kinds.vectors.space import VectorCohort
from protolvq.measures.cohort import MeasuredCohort
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.descents import CoordinateFrame
from protolvq.prototypes.fuzzy.codebook import codebook_to_model
from protolvq.prototypes.fuzzy.kernels import Codebook
from protolvq.prototypes.logistic import fit_logistic
from protolvq.runtime.context import Runtime

# The ridge penalties to try, the preferred one first.
_PENALTIES = (3.0, 30.0, 0.3)
# Below this, the class means do not say how far apart the prototypes should lie.
_SMALLEST_STRETCH = 1e-9
# Directions in which the slopes are weaker than this share do not move the centre.
_WEAKEST_DIRECTION = 1e-3


def candidates() -> ModelFamily:
    """List the settings to try, each of which is a penalty."""
    return ModelFamily(fit, _PENALTIES)


def fit(
    cohort: MeasuredCohort, penalties: Sequence[float], runtime: Runtime
) -> list[FittedModel]:
    """Train a model for each ridge penalty."""
    assert isinstance(cohort, VectorCohort)
    frame = CoordinateFrame(cohort)
    data = frame.data.astype(np.float64)
    n_objects, n_features = data.shape
    # The slopes lie in the span of the objects, which is smaller where features
    # outnumber them.
    span = np.linalg.qr(data.T).Q if n_features > n_objects else None

    models = []
    for penalty in penalties:
        if span is None:
            slopes, intercepts = fit_logistic(data, cohort.masses, penalty)
        else:
            slopes, intercepts = fit_logistic(data @ span, cohort.masses, penalty)
            slopes = span @ slopes
        codebook, width = _planes_to_codebook(data, cohort, slopes, intercepts)
        params = {
            "prototypes_per_class": 1,
            "fitted_by": "likelihood",
            "penalty": penalty,
        }
        models.append(codebook_to_model(frame, codebook, width, "snpc", params))
    return models


def _planes_to_codebook(
    data: Floats, cohort: MeasuredCohort, slopes: Floats, intercepts: Floats
) -> tuple[Codebook, float]:
    """Give prototypes, and a width, with mu = 0 on the planes' boundary.

    `slopes` is features x classes. Class c gets the prototype

        w_c = centre + stretch * slope_c

    and -|x - w_c|^2 / (2 stretch) must equal slope_c . x + intercept_c, up to a term
    that all classes share. So, up to such a term,

        slope_c . centre = -intercept_c - stretch |slope_c|^2 / 2
    """
    low = data.min(axis=0)
    high = data.max(axis=0)
    # Nearer together, prototypes give the same planes, so they need never lie farther
    # apart than the data reach.
    stretch = min(
        _stretch_of_means(data, cohort, slopes), _largest_stretch(slopes, low, high)
    )

    products = -intercepts - stretch / 2 * (slopes**2).sum(axis=0)
    products -= products.mean()
    centre = np.linalg.lstsq(slopes.T, products, rcond=_WEAKEST_DIRECTION)[0]
    # Moving all together shifts each class's logit by a constant, which calibration
    # takes back.
    lowest = low - stretch * slopes.min(axis=1)
    highest = high - stretch * slopes.max(axis=1)
    centre = centre.clip(lowest, highest)

    n_features, n_classes = slopes.shape
    codebook = Codebook(
        vectors=centre + stretch * slopes.T,
        labels=np.eye(n_classes),
        relevances=np.full((1, n_features), 1 / n_features),
    )
    return codebook, 2 * stretch / n_features


def _stretch_of_means(data: Floats, cohort: MeasuredCohort, slopes: Floats) -> float:
    """Give the stretch that sets prototypes as far apart as the class means are.

    That is the least-squares coefficient of the centred means on the slopes.
    """
    means = np.array([data[members].mean(axis=0) for members in cohort.members])
    means -= means.mean(axis=0)
    sum_of_squares = max((slopes**2).sum(), 1e-12)
    stretch = float((means.T * slopes).sum() / sum_of_squares)
    return stretch if stretch > _SMALLEST_STRETCH else 1.0


def _largest_stretch(slopes: Floats, low: Floats, high: Floats) -> float:
    """Give the largest stretch at which the prototypes fit each feature's range."""
    slope_ranges = np.ptp(slopes, axis=1)
    limits = np.full(len(slope_ranges), np.inf)
    is_limiting = (high > low) & (slope_ranges > 0)
    np.divide(high - low, slope_ranges, out=limits, where=is_limiting)
    largest: float = limits.min()
    return largest
