"""Relational GLVQ: each prototype is a convex combination of a few training objects of its class.

The descent starts with many candidates and drops the least used ones as it goes, so the rest can take over their part.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.mixture import Mixtures
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import prototype_counts, total_budget
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.descents import cells
from protolvq.prototypes.glvq.kernels import (
    Cost,
    descend_relational,
    relational_distances,
)
from protolvq.prototypes.glvq.start import WIDTH_PER_SPREAD, spread_of_mu, two_nearest
from protolvq.prototypes.table import RelationalGLVQParams
from protolvq.runtime.context import Runtime

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 128, 2048
_CANDIDATES_PER_KEPT = 4
_MOST_OBJECTS = 4000
_STEEPNESS = 3.0
_STEPS = np.arange(30) / 30
_RATES = 0.3 * (1 - _STEPS)
# How far the thinning has got at each step. It leaves steps before it to learn what matters, and after it to recover.
_THINNED = np.clip((_STEPS - 0.2) / 0.5, 0, 1)
# What a mixture starts with outside its own cluster. A multiplicative step cannot leave 0.
_OPENING = 0.02


def candidates(params: RelationalGLVQParams, cohort: MeasuredCohort) -> Candidates:
    """There is nothing to choose, so inner folds only calibrate."""
    return Candidates(fit, [params])


def fit(
    cohort: MeasuredCohort, settings: Sequence[RelationalGLVQParams], runtime: Runtime
) -> list[FittedModel]:
    """Train each setting."""
    return [_train(cohort, params, runtime) for params in settings]


def _draw(
    cohort: MeasuredCohort, counts: Ints, budget: int, rng: np.random.Generator
) -> tuple[list[Ints], Ints]:
    """Each class's candidates, and the objects that the cost sums over."""
    per_class = -(
        -min(max(_CANDIDATES_PER_KEPT * budget, _FEWEST_CANDIDATES), _MOST_CANDIDATES)
        // len(counts)
    )
    pools = cohort.eligible_members
    pools = [
        pool[sample(len(pool), max(per_class, count), rng)]
        for pool, count in zip(pools, counts, strict=True)
    ]
    return pools, np.union1d(
        sample(len(cohort), _MOST_OBJECTS, rng), np.concatenate(pools)
    )


def _first_mixtures(
    among: Floats, pools: list[Ints], counts: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The centres of clusters within each class, and each candidate's mean square to the others of its class."""
    coefficients, usual = (
        np.zeros((counts.sum(), len(among)), np.float32),
        np.empty((len(among), 1), np.float32),
    )
    rows = own = slice(0, 0)
    for pool, count in zip(pools, counts, strict=True):
        rows, own = (
            slice(rows.stop, rows.stop + count),
            slice(own.stop, own.stop + len(pool)),
        )
        coefficients[rows, own] = (1 - _OPENING) * cells(
            among[own, own], count, rng
        ) + _OPENING / len(pool)
        usual[own] = among[own, own].mean(axis=1, keepdims=True)
    return coefficients, usual


def _train(
    cohort: MeasuredCohort, params: RelationalGLVQParams, runtime: Runtime
) -> FittedModel:
    rng, power = runtime.rng(), 1 if params.squared else 2
    counts = prototype_counts(params.prototypes_per_class, cohort.classes)
    budget = max(
        total_budget(params.max_prototypes, len(counts), cohort.default_budget),
        int(counts.sum()),
    )
    pools, objects = _draw(cohort, counts, budget, rng)
    counts, offered = (
        np.minimum(counts, [len(pool) for pool in pools]),
        np.concatenate(pools),
    )
    labels, columns = cohort.labels[objects], cohort.columns(objects, offered)
    scale = float(columns.mean()) or 1.0
    squares = np.ascontiguousarray((columns / scale) ** power, np.float32)
    among = squares[:, np.searchsorted(objects, offered)]
    among = np.ascontiguousarray((among + among.T) / 2)
    coefficients, usual = _first_mixtures(among, pools, counts, rng)
    # No new object is as near to a candidate as its own patient is, so those cells take the class's usual value.
    np.copyto(squares, usual, where=cohort.related(offered, objects))

    starts = np.append(0, counts.cumsum())
    steepness = _STEEPNESS / spread_of_mu(
        relational_distances(squares, among, coefficients)[0], starts
    )
    allowed = np.rint(len(offered) * min(1, budget / len(offered)) ** _THINNED).astype(
        np.int64
    )
    descend_relational(
        squares, among, labels, coefficients, Cost(starts, steepness), _RATES, allowed
    )
    runtime.progress(1, "mixing prototypes")

    kept = np.flatnonzero(coefficients.any(axis=0))
    mixing = coefficients[:, kept].astype(np.float64)
    mixing /= mixing.sum(axis=1, keepdims=True)
    spreads = ((mixing @ among[kept][:, kept]) * mixing).sum(axis=1) / 2
    first, second = two_nearest(mixing @ squares[kept] - spreads[:, None], starts)
    width = max(WIDTH_PER_SPREAD * float(np.sqrt(np.mean((second - first) ** 2))), 1e-9)
    mixtures = Mixtures(
        mixing, spreads, np.repeat(np.arange(len(counts)), counts), 1.0, power, width
    )
    measured, owners = (
        squares[kept].T.astype(np.float64) ** (1 / power),
        cohort.labels[offered[kept]],
    )
    crisp, unit = np.eye(len(counts)), scale * cohort.unit
    evidence = mixtures.log_evidence(mixtures.shares(measured), crisp[owners])
    used = params.model_dump() | {"max_prototypes": budget}
    parts = {
        "algorithm": "relational-glvq",
        "assignment": replace(mixtures, unit=unit),
        "params": used,
    }
    return assemble(
        cohort, offered[kept], evidence, crisp[labels], measured * unit, **parts
    )
