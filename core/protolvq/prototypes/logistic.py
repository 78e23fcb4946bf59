"""Ridge logistic regression, for the panel's teacher, covariates and SNPC's fit.

A job makes 50 to 200 such fits, most of them small. On those of five default jobs,
scikit-learn's `LogisticRegression` took 2 to 3 times as long, which would add 2% to 9%
to a job. It also takes uncertain labels only as repeated rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.dataset.folds import folds_up_to
from protolvq.prototypes.calibration import fit_calibration

# Per feature, the preferred one first.
_PENALTIES = (0.7, 6, 0.05)
# With fewer objects than features, choosing among penalties would follow noise.
_PENALTY_IF_WIDE = 0.2
# Their promise lifts some markers far above the average, which needs a firmer hold.
_PENALTY_IF_PROMISED = 0.6
_FOLDS = 3
_MOST_STEPS = 300
# Choosing a penalty needs less precision than the fit that is kept.
_TRIAL_TOLERANCE = 1e-5
_FINAL_TOLERANCE = 1e-6

Promise = Callable[[Ints], Floats]
"""Gives each marker's `MeasuredCohort.promise`, as some of the objects show it."""


class LogisticFit(NamedTuple):
    """A model whose logits are `(positions - center) @ slopes + bias`.

    `held_out` holds the training objects' logits, less the bias, from folds that left
    out their group.
    """

    center: Floats
    slopes: Floats
    bias: Floats
    held_out: Floats


def fit_logistic(
    data: Floats, masses: Floats, penalty: float, tolerance: float = 1e-9
) -> tuple[Floats, Floats]:
    """Fit a multinomial logistic regression to objects x features `data`, by L-BFGS.

        p    = softmax(data @ slopes + intercepts)
        loss = -sum of masses * ln p + penalty / 2 * |slopes|^2

    `masses` is as in `Cohort.masses`. Gives the features x classes slopes, and the
    intercepts.
    """
    n_features = data.shape[1]
    n_classes = masses.shape[1]
    weights = masses.sum(axis=1, keepdims=True)

    def unpacked(point: Floats) -> tuple[Floats, Floats]:
        table = point.reshape(n_features + 1, n_classes)
        return table[:-1], table[-1]

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        slopes, intercepts = unpacked(point)
        probabilities = softmax(data @ slopes.astype(data.dtype) + intercepts)
        log_likelihood = np.vdot(masses, np.log(probabilities + 1e-300))
        loss = penalty / 2 * np.vdot(slopes, slopes) - log_likelihood
        residuals = probabilities * weights - masses
        by_slope = data.T @ residuals.astype(data.dtype) + penalty * slopes
        return float(loss), np.append(by_slope, residuals.sum(axis=0))

    result = minimize(
        loss_and_gradient,
        np.zeros((n_features + 1) * n_classes),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MOST_STEPS, "ftol": tolerance},
    )
    return unpacked(result.x)


def ridge_logistic(
    positions: Floats,
    masses: Floats,
    groups: Ints,
    seed: int,
    reliabilities: Floats | Promise | None = None,
) -> LogisticFit:
    """Fit objects x markers positions, with the penalty that does best on folds.

    A marker's penalty is divided by its reliability, relative to the average one.
    Where those come from the labels, each fold asks for its own.
    """
    n_objects, n_features = positions.shape
    center = positions.mean(axis=0)
    spread = positions.std(axis=0)
    # Without the second term, a marker that hardly ever varies would be scaled up to
    # matter as much as any.
    scale = spread + np.median(spread) / 4 + np.float32(1e-6)
    if isinstance(reliabilities, np.ndarray):
        relative = reliabilities / reliabilities.mean()
        scale = scale / np.sqrt(relative).astype(scale.dtype)
    features = (positions - center) / scale

    has_repeats = len(np.unique(groups)) < n_objects
    labels = masses.argmax(axis=1)
    splits = folds_up_to(labels, groups if has_repeats else None, _FOLDS, seed)

    def fit(objects: Ints, penalty: float, tolerance: float) -> tuple[Floats, Floats]:
        if not callable(reliabilities):
            return fit_logistic(features[objects], masses[objects], penalty, tolerance)
        stretches = np.sqrt(reliabilities(objects), dtype=features.dtype)
        stretched = features[objects] * stretches
        slopes, bias = fit_logistic(stretched, masses[objects], penalty, tolerance)
        return slopes * stretches[:, None], bias

    def held_out_logits(penalty: float) -> Floats:
        logits = np.zeros(masses.shape)
        for train, test in splits:
            slopes, _ = fit(train, penalty, _TRIAL_TOLERANCE)
            logits[test] = features[test] @ slopes
        return logits

    if_wide = _PENALTY_IF_PROMISED if callable(reliabilities) else _PENALTY_IF_WIDE
    per_feature = _PENALTIES if n_objects > n_features else [if_wide]
    penalties = [n_features * penalty for penalty in per_feature]
    held_out = {penalty: held_out_logits(penalty) for penalty in penalties}

    def held_out_loss(penalty: float) -> float:
        # Rounded, so that the preferred penalty wins a tie on every processor.
        return round(fit_calibration(held_out[penalty], masses).loss, 9)

    best = min(penalties, key=held_out_loss)
    slopes, bias = fit(np.arange(n_objects), best, _FINAL_TOLERANCE)
    return LogisticFit(center, slopes / scale[:, None], bias, held_out[best])
