"""Blends learners into one scorer, each by its merit on objects that it did not see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.runtime import Runtime
from protolvq.measures.tabular.learners import Learned, Lesson, fit_linear, grow_forest
from protolvq.measures.tabular.plan import Plan, TreeStyle
from protolvq.measures.tabular.scorer import Scorer, centred

# In logits per standard deviation. The floor keeps a ranking where there is no signal.
_SMALLEST_SLOPE = 0.01
_SLOPE_PENALTY = 0.01
# Learners within about this much log likelihood of the best all count. Picking only the best would follow noise.
_TEMPERATURE = 10.0
# Beyond this the temperature rises with the cohort, since a blend still beats its best part.
_MOST_WITNESSES = 400
_LEAST_MERIT = 0.02


class Weighing(NamedTuple):
    """The logits `bias + sum(weights * opinions)`, and their negative log likelihood."""

    weights: Floats
    bias: Floats
    loss: float


def weigh(opinions: Sequence[Floats], labels: Ints) -> Weighing:
    """Fit one positive weight for each table of held-out logits, and one bias per class."""
    tables = centred(np.array(opinions))
    count, size, n_classes = tables.shape
    means = tables.mean(axis=1)
    spreads = (tables - means[:, None]).std(axis=(1, 2))
    spreads[spreads < 1e-6] = 1
    tables = (tables - means[:, None]) / spreads[:, None, None]
    # Platt's targets: no finite sample proves a probability of 1.
    doubt = 1 / (np.bincount(labels)[labels, None] + 2)
    targets = np.where(np.eye(n_classes, dtype=bool)[labels], 1 - doubt, doubt / (n_classes - 1))

    def cost(point: Floats) -> tuple[float, Floats]:
        slopes = point[:count]
        logs = log_softmax(np.tensordot(slopes, tables, 1) + point[count:], axis=1)
        errors = np.exp(logs) - targets
        gradient = np.concatenate([np.tensordot(tables, errors, 2) + _SLOPE_PENALTY * slopes, errors.sum(axis=0)])
        return float(_SLOPE_PENALTY * slopes @ slopes / 2 - (targets * logs).sum()) / size, gradient / size

    start = np.concatenate([np.full(count, 0.3), np.log(targets.mean(axis=0))])
    bounds = [(_SMALLEST_SLOPE, None)] * count + [(None, None)] * n_classes
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds)
    weights = best.x[:count] / spreads
    return Weighing(weights, centred(best.x[count:] - weights @ means), best.fun * size)


def _shares(values: Floats) -> Floats:
    return np.asarray(values / values.sum()) if values.any() else np.full(len(values), 1 / len(values))


def learn_scorer(
    features: Floats, labels: Ints, groups: Ints | None, plan: Plan, runtime: Runtime
) -> tuple[Scorer, Floats]:
    """Learn class scores. Also give the training objects' scores, each made without the object's own group."""
    codes = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    lesson = Lesson(features, labels, codes, int(labels.max()) + 1)
    settings: list[TreeStyle | float] = [*plan.forests, *plan.freedoms]

    def learn(setting: TreeStyle | float) -> Learned:
        if isinstance(setting, TreeStyle):
            return grow_forest(lesson, setting, runtime.alone())
        return fit_linear(lesson, setting, runtime.alone())

    learners = runtime.map(learn, settings, "learning the measure")
    alone = [weigh([each.held_out], labels) for each in learners]
    # A patient's samples are one witness.
    witnesses = codes.max() + 1
    losses = np.array([each.loss for each in alone]) * min(witnesses, _MOST_WITNESSES) / len(labels)
    priors = np.array([1 / len(plan.freedoms if each.forest is None else plan.forests) for each in learners])
    merits = _shares(priors * np.exp((losses.min() - losses) / _TEMPERATURE))
    merits[merits < _LEAST_MERIT] = 0
    weights = merits * [each.weights[0] for each in alone]
    held_out = centred(np.tensordot(weights, [each.held_out for each in learners], 1))
    (slope,), bias, _ = weigh([held_out], labels)
    blend = [(float(weight * slope), each) for weight, each in zip(weights, learners, strict=True) if weight]
    scorer = Scorer(
        np.zeros((len(bias), features.shape[1])) + sum(weight * each.coefficients for weight, each in blend),
        bias + sum(weight * each.bias for weight, each in blend),
        tuple((weight, each.forest) for weight, each in blend if each.forest),
        _shares(merits @ [_shares(each.relevances) for each in learners]),
    )
    return scorer, slope * held_out + bias
