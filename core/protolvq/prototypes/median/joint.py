"""Trains the joint vote, which is soft-median's `joint` style, for two classes.

A sum of one vote per prototype cannot follow more clusters than it has prototypes. A
position can. So the prototypes locate an object, and the odds follow from its position:

1. Classical scaling gives every training object coordinates.
2. A pilot regression on those shows in which directions the odds change.
3. The prototypes are the columns that best predict the coordinates in those directions.
4. A kernel ridge regression on the predicted positions gives the odds.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.model.joint import JointVote, closeness
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.median.kernel_ridge import (
    KernelGrid,
    KernelRidge,
    fit_kernel_ridge,
)
from protolvq.prototypes.median.sampling import Sample, balanced_sample, evenly_spaced
from protolvq.prototypes.median.stepwise import Aim
from protolvq.prototypes.median.subset import Regressions, add_ridge, choose_columns
from protolvq.prototypes.median.teacher import Kernel
from protolvq.runtime.context import Runtime

# In standard errors. A plain vote is easier to explain, but seldom more accurate, so it
# gets half the usual benefit of the doubt.
_MARGIN = 0.5
_MOST_ANCHORS = 1000
_MOST_PILOT_OBJECTS = 300
_MOST_CALIBRATED = 3000
_LANDMARKS = 100
_MOST_DIRECTIONS = 32
# Squares of dissimilarities count as Euclidean while their negative eigenvalues are
# under this share of the positive.
_MOST_NEGATIVE = 0.02
# Classical scaling drops the directions with less than this share of the top variance.
_WEAKEST_DIRECTION = 1e-4
_CHOOSING_RIDGE = 1e-4
_PROJECTING_RIDGE = 1e-5
# The share of the reported progress that choosing the prototypes takes.
_CHOOSING_PROGRESS = 0.3

_PILOT_GRID: KernelGrid = {
    Kernel(width=2.0, power=2): (0.005, 0.5),
    Kernel(width=1.0, power=2): (0.1,),
    Kernel(width=0.45, power=2): (0.2,),
}
# Each width is half the one before, so that an answer takes only one exp per anchor.
_FINAL_GRID: KernelGrid = {
    Kernel(width=2.0, power=2): (0.005, 0.3),
    Kernel(width=1.0, power=2): (0.05, 1.0),
    Kernel(width=0.5, power=2): (0.15,),
    Kernel(width=0.25, power=2): (0.15,),
}


def candidates(budget: int) -> ModelFamily:
    """Give the one setting, which is the most prototypes that the model may have."""
    return ModelFamily(fit, [budget], margin=_MARGIN)


def fit(
    cohort: MeasuredCohort, budgets: Sequence[int], runtime: Runtime
) -> list[FittedModel]:
    """Train a model for each number of prototypes."""
    return [_fit_one(cohort, budget, runtime) for budget in budgets]


def _fit_one(cohort: MeasuredCohort, budget: int, runtime: Runtime) -> FittedModel:
    sample = Sample(
        cohort,
        most_objects=_MOST_ANCHORS,
        budget=budget,
        per_class=None,
        rng=runtime.rng(),
    )
    coordinates, power = _coordinates(sample)
    columns, projection = _choose_prototypes(
        sample, coordinates, power, runtime.part(0, _CHOOSING_PROGRESS)
    )
    prototypes = sample.candidates[columns]
    measured = sample.measured(columns)
    vote, left_out_logits = _fit_vote(
        sample, columns, power, projection, runtime.part(_CHOOSING_PROGRESS, 1)
    )

    # The anchors are scored as if left out, and the other objects by the vote itself.
    rows = _calibration_rows(cohort)
    others = np.setdiff1d(rows, sample.objects)
    crisp = np.eye(2)[cohort.labels[prototypes]]
    evidence = np.empty((len(cohort), 2))
    evidence[sample.objects] = left_out_logits
    evidence[others] = vote.log_evidence_of(measured[others], measured[others], crisp)

    related = cohort.related(np.arange(len(cohort)), prototypes)
    return assemble(
        cohort,
        prototypes,
        evidence[rows],
        cohort.masses[rows],
        as_if_new(measured, related),
        algorithm="soft-median",
        assignment=vote,
        params={"max_prototypes": budget, "style": "joint"},
    )


def _coordinates(sample: Sample) -> tuple[Floats, float]:
    """Give centred coordinates, objects x axes, and the power of d they are linear in.

    This is classical scaling on landmarks (de Silva and Tenenbaum, 2004). Euclidean
    distances take the power 2. Most others, such as Manhattan or edit distances, act as
    squares already.
    """
    landmarks = evenly_spaced(len(sample.candidates), _LANDMARKS)
    among = sample.among(landmarks).astype(np.float64)
    symmetric = (among + among.T) / 2
    for power in (2.0, 1.0):
        variances, directions = _classical_scaling(symmetric**power)
        negative = -variances[variances < 0].sum()
        positive = variances[variances > 0].sum()
        if negative < _MOST_NEGATIVE * positive:
            break

    # A direction that is weaker than the strongest negative one is likely an artefact
    # too.
    is_real = variances > max(-variances[0], _WEAKEST_DIRECTION * variances[-1], 1e-12)
    if not is_real.any():
        return np.zeros((len(sample.objects), 1)), power
    squares = sample.values[:, landmarks].astype(np.float64) ** power
    to_axes = directions[:, is_real] / (-2 * np.sqrt(variances[is_real]))
    return (squares - squares.mean(axis=0)) @ to_axes, power


def _classical_scaling(squares: Floats) -> tuple[Floats, Floats]:
    """Give the rising eigenvalues, and the eigenvectors, of -J squares J / 2.

    J centres, so these are the inner products that the squared distances imply.
    """
    centred = squares - squares.mean(axis=0)
    inner_products = (centred.mean(axis=1, keepdims=True) - centred) / 2
    return np.linalg.eigh(inner_products)


def _choose_prototypes(
    sample: Sample, coordinates: Floats, power: float, runtime: Runtime
) -> tuple[Ints, Floats]:
    """Choose the columns that best locate an object in the directions that matter.

    Returns
    -------
    columns : ndarray of shape (n_prototypes,)
    projection : ndarray of shape (n_prototypes, n_axes)
        Takes the centred powers of an object's dissimilarities to its position.
    """
    directions, importances = _important_directions(sample, coordinates, runtime)
    rotated = coordinates @ directions
    features = sample.values**power
    features -= features.mean(axis=0)

    targets = (rotated * importances)[:, -_MOST_DIRECTIONS:].astype(np.float32)
    problem = (features.T @ features, features.T @ targets)
    columns = choose_columns(
        Regressions.with_ridge([problem], _CHOOSING_RIDGE, Aim.EXPLAIN), sample.quota
    )

    # Important directions are stretched, but only mildly, since their slopes are
    # estimates.
    stretched = rotated * np.sqrt(importances + 1)
    return columns, _projection(features[:, columns].astype(np.float64), stretched)


def _projection(features: Floats, positions: Floats) -> Floats:
    """Regress positions on the prototypes' features, and give prototypes x axes."""
    gram = features.T @ features
    add_ridge(gram, _PROJECTING_RIDGE)
    coefficients = np.linalg.solve(gram, features.T @ positions)
    # The same distances, in no more dimensions than there are prototypes.
    return np.ascontiguousarray(np.linalg.qr(coefficients.T).R.T)


def _important_directions(
    sample: Sample, coordinates: Floats, runtime: Runtime
) -> tuple[Floats, Floats]:
    """Find the directions in which a pilot regression's log odds change.

    Returns
    -------
    directions : ndarray of shape (n_axes, n_axes)
        One in each column, the least important first.
    importances : ndarray of shape (n_axes,)
        The root mean square slope along each, scaled to a mean of 1.
    """
    members: list[Ints] = [np.flatnonzero(sample.labels == code) for code in range(2)]
    fewest = np.ones(2, int)
    rows = balanced_sample(members, _MOST_PILOT_OBJECTS, fewest, runtime.rng())
    positions = coordinates[rows]
    pilot = fit_kernel_ridge(positions, sample.left_out(rows), _PILOT_GRID, runtime)

    slopes = _slopes(pilot, positions)
    # Objects that are hard to place count up to three times as much.
    uncertainty = softmax(pilot.left_out_logits).min(axis=1, keepdims=True)
    slopes *= np.sqrt(0.5 + 2 * uncertainty)

    squares, directions = np.linalg.eigh(slopes.T @ slopes)
    floor = 1e-12 * squares[-1] + 1e-300
    importances = np.sqrt(np.maximum(squares, floor))
    return directions, importances / importances.mean()


def _slopes(regression: KernelRidge, positions: Floats) -> Floats:
    """Give objects x axes: half the gradient of the log odds at each position.

    For a Gaussian kernel k, that is sum_a weight_a k(z, z_a) (z_a - z) / width^2.
    """
    slopes = np.zeros_like(positions)
    for kernel, weights, gram in regression.terms():
        towards_anchors = gram @ (weights[:, None] * positions)
        total_weights = (gram @ weights)[:, None]
        slopes += (towards_anchors - total_weights * positions) / kernel.width**2
    return slopes


def _fit_vote(
    sample: Sample, columns: Ints, power: float, projection: Floats, runtime: Runtime
) -> tuple[JointVote, Floats]:
    """Regress the labels on the sample's positions, which become the anchors.

    Give the vote, and the logits that each anchor gets with its group left out.
    """
    features = sample.values[:, columns].astype(np.float64) ** power
    typical = features.mean(axis=0)
    anchors = (features - typical) @ projection
    regression = fit_kernel_ridge(anchors, sample.left_out(), _FINAL_GRID, runtime)

    squared_norms = (anchors**2).sum(axis=1)
    classes = sample.cohort.labels[sample.candidates[columns]]
    widths, powers = np.array(regression.kernels, np.float64).T.copy()
    # Sorted, the anchors say nothing of the order of the training objects.
    order = np.argsort(squared_norms, kind="stable")
    vote = JointVote(
        unit=sample.unit,
        power=power,
        typical=typical,
        projection=projection,
        sides=2.0 * classes - 1,
        anchors=anchors[order],
        widths=widths,
        powers=powers,
        weights=np.ascontiguousarray(regression.weights[:, order]),
        bias=_logits_at_origin(regression, squared_norms),
    )
    return vote, regression.left_out_logits


def _logits_at_origin(regression: KernelRidge, squared_norms: Floats) -> Floats:
    """Give both classes' logits at the position 0, from the anchors' squared norms.

    They are the anchors' mean logits, plus the rise of the log odds from their mean
    over the anchors to their value at 0.
    """
    rise = 0.0
    for kernel, weights, gram in regression.terms():
        at_origin = closeness(squared_norms, kernel.width, kernel.power)
        on_average = gram.mean(axis=0, dtype=np.float64)
        rise += float(weights @ (at_origin - on_average))
    logits: Floats = regression.left_out_logits.mean(axis=0) + np.array([0, rise])
    return logits


def _calibration_rows(cohort: MeasuredCohort) -> Ints:
    """Sample the cohort in its classes' proportions, which the anchors may not keep."""
    share = min(1, _MOST_CALIBRATED / len(cohort))
    rows = []
    for members in cohort.members:
        count = int(np.ceil(share * len(members)))
        rows.append(members[evenly_spaced(len(members), count)])
    return np.concatenate(rows)
