"""Ridge logistic regression, for the panel's teacher, for covariates and for SNPC's likelihood fit."""

import numpy as np
from scipy.optimize import minimize

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.folds import folds_up_to
from protolvq.prototypes.calibration import fit_calibration

# Per feature. With fewer objects than features, choosing among them would follow noise.
_PENALTIES = (0.7, 6, 0.05)


def planes(
    data: Floats, masses: Floats, penalty: float, tolerance: float = 1e-9
) -> tuple[Floats, Floats]:
    """Give the slopes, features x classes, and the intercepts. `masses` is as in `Cohort`."""
    weights = masses.sum(axis=1, keepdims=True)

    def loss(flat: Floats) -> tuple[float, Floats]:
        table = flat.reshape(-1, masses.shape[1])
        slopes = table[:-1]
        shares = softmax(data @ slopes.astype(data.dtype) + table[-1])
        errors = shares * weights - masses
        gradient = np.append(
            data.T @ errors.astype(data.dtype) + penalty * slopes, errors.sum(axis=0)
        )
        return float(
            penalty / 2 * np.vdot(slopes, slopes)
            - np.vdot(masses, np.log(shares + 1e-300))
        ), gradient

    start, options = (
        np.zeros((data.shape[1] + 1) * masses.shape[1]),
        {"maxiter": 300, "ftol": tolerance},
    )
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options=options
    ).x.reshape(-1, masses.shape[1])
    return found[:-1], found[-1]


def ridge_logistic(
    positions: Floats, masses: Floats, groups: Ints, seed: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Fit with the penalty that does best on three folds. Gives the centre, slopes, bias and held-out logits."""
    center, spread = positions.mean(axis=0), positions.std(axis=0)
    # Without the second term, a marker that hardly ever varies would be scaled up to matter as much as any.
    scale = spread + np.median(spread) / 4 + np.float32(1e-6)
    features, (size, width) = (positions - center) / scale, positions.shape
    splits = folds_up_to(
        masses.argmax(axis=1),
        groups if len(np.unique(groups)) < size else None,
        3,
        seed,
    )

    def held_out(penalty: float) -> Floats:
        logits = np.zeros(masses.shape)
        for kept, left_out in splits:
            logits[left_out] = (
                features[left_out]
                @ planes(features[kept], masses[kept], penalty, 1e-5)[0]
            )
        return logits

    tried = {
        width * each: held_out(width * each)
        for each in (_PENALTIES if size > width else _PENALTIES[:1])
    }
    best = min(
        tried, key=lambda each: round(fit_calibration(tried[each], masses).loss, 9)
    )
    slopes, bias = planes(features, masses, best, 1e-6)
    return center, slopes / scale[:, None], bias, tried[best]
