"""soft-median's `joint` style: prototypes that locate an object, and a kernel ridge regression on the position.

A sum of one vote per prototype cannot follow more clusters than it has prototypes. A position can.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, softmax
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.measures.ridge import LeftOut
from protolvq.model.joint import JointVote, closeness
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.ensemble import Member, ensemble_weights
from protolvq.prototypes.median.sampling import (
    Sample,
    balanced_sample,
    spaced,
    typical_size,
)
from protolvq.prototypes.median.stepwise import Aim
from protolvq.prototypes.median.subset import Regressions, choose_columns
from protolvq.prototypes.median.teacher import Kernel
from protolvq.runtime.context import Runtime

_MOST_ANCHORS = 1000
_MOST_SCOUTED = 500
_MOST_CALIBRATED = 3000
_LANDMARKS = 100
_MOST_DIRECTIONS = 32
# Squares of dissimilarities count as Euclidean while their negative eigenvalues are under this share of the positive.
_MOST_NEGATIVE = 0.02
_SMALLEST_MERIT = 0.03
_CHOOSING_RIDGE = 1e-4
_PROJECTING_RIDGE = 1e-5

# Kernels, with widths in median distances, and the penalties to try with each.
KernelGrid = dict[Kernel, tuple[float, ...]]
_SCOUTING: KernelGrid = {
    Kernel(2.0, 2): (0.005, 0.5),
    Kernel(1.0, 2): (0.1,),
    Kernel(0.45, 2): (0.2,),
}
_FINAL: KernelGrid = {
    Kernel(2.0, 2): (0.005, 0.3),
    Kernel(1.0, 2): (0.05, 1.0),
    Kernel(0.5, 2): (0.15,),
    Kernel(0.29, 2): (0.15,),
    Kernel(0.67, 1): (0.1,),
}


class _Regression(NamedTuple):
    """The log odds are a constant plus, for each kernel and position, a weight times the closeness to it."""

    kernels: list[Kernel]
    weights: Floats
    closeness: list[Floats]
    left_out_logits: Floats


def candidates(budget: int) -> Candidates:
    # A plain vote is easier to explain, but seldom more accurate, so it gets half the usual benefit of the doubt.
    return Candidates(fit, [budget], margin=0.5)


def fit(
    cohort: MeasuredCohort, budgets: Sequence[int], runtime: Runtime
) -> list[FittedModel]:
    return [_fit_one(cohort, budget, runtime) for budget in budgets]


def _coordinates(table: Sample) -> tuple[Floats, float]:
    """Centred coordinates, by classical scaling on landmarks, and the power of d that they are linear in.

    Euclidean distances take the power 2. Most others, such as Manhattan or edit distances, act as squares already.
    """
    landmarks = spaced(len(table.pool), _LANDMARKS)
    among = table.among(landmarks).astype(np.float64)
    for power in (2.0, 1.0):
        squares = ((among + among.T) / 2) ** power
        squares -= squares.mean(axis=0)
        variances, directions = np.linalg.eigh(
            (squares.mean(axis=1, keepdims=True) - squares) / 2
        )
        if (
            -variances[variances < 0].sum()
            < _MOST_NEGATIVE * variances[variances > 0].sum()
        ):
            break
    # A direction that is weaker than the strongest negative one is likely an artefact too.
    real = variances > max(-variances[0], 1e-4 * variances[-1], 1e-12)
    if not real.any():
        return np.zeros((len(table.objects), 1)), power
    values = table.values[:, landmarks].astype(np.float64) ** power
    return (values - values.mean(axis=0)) @ (
        directions[:, real] / (-2 * np.sqrt(variances[real]))
    ), power


def _squared_distances(positions: Floats) -> Floats:
    norms, ones = (
        (positions**2).sum(axis=1, keepdims=True),
        np.ones((len(positions), 1)),
    )
    # Rounding would leave twins slightly apart, and a root would magnify that. Smaller norms put them below 0.
    norms *= 1 - 1e-13
    squared = (
        np.hstack([positions, norms, ones]) @ np.hstack([-2 * positions, ones, norms]).T
    )
    return np.asarray(np.maximum(squared, 0, dtype=np.float32))


def _regress(
    positions: Floats, left_out: LeftOut, grid: KernelGrid, runtime: Runtime
) -> _Regression:
    """Kernel ridge regressions of the labels, averaged by their merit."""
    squared = _squared_distances(positions)
    scale = np.sqrt(typical_size(squared))
    kernels = [Kernel(float(width * scale), power) for width, power in grid]

    def solve(
        task: tuple[Kernel, tuple[float, ...]],
    ) -> tuple[Floats, list[tuple[Member, Floats]]]:
        near = closeness(squared, *task[0])
        solved = [left_out.on_kernel(near, penalty) for penalty in task[1]]
        return near, [
            (Member.of(scores, left_out.masses), weights[:, 1] - weights[:, 0])
            for scores, weights in solved
        ]

    results = runtime.map(
        solve, list(zip(kernels, grid.values(), strict=True)), "weighing positions"
    )
    members = [(k, *member) for k, (_, each) in enumerate(results) for member in each]
    shares = ensemble_weights(
        [member for _, member, _ in members], left_out.group_count
    )
    # Each kernel that is kept slows every prediction. Subtracting, unlike cutting off, leaves rounding no say.
    shares = np.maximum(shares - _SMALLEST_MERIT, 0)
    weights, logits = (
        np.zeros((len(kernels), len(positions))),
        np.zeros((len(positions), 2)),
    )
    for merit, (k, member, own) in zip(shares / shares.sum(), members, strict=True):
        weights[k] += merit * member.slope * own
        logits += merit * member.logits
    kept = sorted(
        {k for merit, (k, _, _) in zip(shares, members, strict=True) if merit > 0}
    )
    return _Regression(
        [kernels[k] for k in kept], weights[kept], [results[k][0] for k in kept], logits
    )


def _sensitivities(
    coordinates: Floats, table: Sample, runtime: Runtime
) -> tuple[Floats, Floats]:
    """Directions, least important first, and the root mean square slope of the log odds along each."""
    members: list[Ints] = [np.flatnonzero(table.labels == code) for code in range(2)]
    rows = balanced_sample(members, _MOST_SCOUTED, np.ones(2, int), runtime.rng())
    positions = coordinates[rows]
    scout = _regress(positions, table.left_out(rows), _SCOUTING, runtime)
    slopes = np.zeros_like(positions)
    for kernel, weights, near in zip(
        scout.kernels, scout.weights, scout.closeness, strict=True
    ):
        slopes += (
            near @ (weights[:, None] * positions)
            - (near @ weights)[:, None] * positions
        ) / kernel.width**2
    # Objects that are hard to place count up to three times as much.
    slopes *= np.sqrt(
        0.5 + 2 * softmax(scout.left_out_logits).min(axis=1, keepdims=True)
    )
    squares, directions = np.linalg.eigh(slopes.T @ slopes)
    sizes = np.sqrt(np.maximum(squares, 1e-12 * squares[-1] + 1e-300))
    return directions, sizes / sizes.mean()


def _locators(
    table: Sample, coordinates: Floats, power: float, runtime: Runtime
) -> tuple[Ints, Floats]:
    """The columns that best tell where an object lies in the directions that matter, and the map to its position."""
    directions, sizes = _sensitivities(coordinates, table, runtime)
    turned = coordinates @ directions
    features = table.values**power
    features -= features.mean(axis=0)
    problem = (
        features.T @ features,
        features.T @ (turned * sizes)[:, -_MOST_DIRECTIONS:].astype(np.float32),
    )
    columns = choose_columns(
        Regressions.with_ridge([problem], _CHOOSING_RIDGE, Aim.EXPLAIN), table.quota
    )
    # Important directions are stretched, but only mildly, since their slopes are estimates.
    chosen = features[:, columns].astype(np.float64)
    gram = chosen.T @ chosen
    gram.flat[:: len(gram) + 1] += _PROJECTING_RIDGE * gram.diagonal().mean() + 1e-14
    mapping = np.linalg.solve(gram, chosen.T @ (turned * np.sqrt(sizes + 1)))
    # The same distances, in no more dimensions than there are prototypes.
    return columns, np.ascontiguousarray(np.linalg.qr(mapping.T).R.T)


def _fit_one(cohort: MeasuredCohort, budget: int, runtime: Runtime) -> FittedModel:
    rng = runtime.rng()
    table = Sample(cohort, _MOST_ANCHORS, budget, None, rng)
    coordinates, power = _coordinates(table)
    columns, projection = _locators(table, coordinates, power, runtime.part(0, 0.3))
    prototypes, measured = table.pool[columns], table.measured(columns)
    values = table.values[:, columns].astype(np.float64) ** power
    typical = values.mean(axis=0)
    anchors = (values - typical) @ projection
    found = _regress(anchors, table.left_out(), _FINAL, runtime.part(0.3, 1))

    at_origin = (anchors**2).sum(axis=1)
    kernels = zip(found.kernels, found.weights, found.closeness, strict=True)
    offset = sum(
        weights @ (closeness(at_origin, *kernel) - near.mean(axis=0, dtype=np.float64))
        for kernel, weights, near in kernels
    )
    classes, (widths, powers) = (
        cohort.labels[prototypes],
        np.array(found.kernels, np.float64).T.copy(),
    )
    # Sorted, the anchors say nothing of the order of the training objects.
    order = np.argsort(at_origin, kind="stable")
    vote = JointVote(
        table.unit,
        power,
        typical,
        projection,
        2.0 * classes - 1,
        anchors[order],
        widths,
        powers,
        np.ascontiguousarray(found.weights[:, order]),
        bias=found.left_out_logits.mean(axis=0) + np.array([0, offset]),
    )

    # Anchors are scored as if left out. The sample keeps the classes' proportions, which the anchors may not.
    share, crisp = min(1, _MOST_CALIBRATED / len(cohort)), np.eye(2)[classes]
    rows = np.concatenate(
        [
            each[spaced(len(each), int(np.ceil(share * len(each))))]
            for each in cohort.members
        ]
    )
    others = np.setdiff1d(rows, table.objects)
    evidence = np.empty((len(cohort), 2))
    evidence[table.objects] = found.left_out_logits
    evidence[others] = vote.log_evidence(
        vote.shares(measured[others], measured[others]), crisp
    )
    as_new = as_if_new(measured, cohort.related(np.arange(len(cohort)), prototypes))
    parts = {
        "algorithm": "soft-median",
        "assignment": vote,
        "params": {"max_prototypes": budget, "style": "joint"},
    }
    return assemble(
        cohort, prototypes, evidence[rows], cohort.masses[rows], as_new, **parts
    )
