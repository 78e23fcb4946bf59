"""Relational GLVQ (Hammer, Hofmann, Schleif and Zhu).

Its points are mixtures: convex combinations of a few training objects of one class. The
descent starts with many candidates for those objects, and drops the least used ones as
it goes, so that the rest can take over their part. Those that remain are the model's
prototypes.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.mixture import Mixtures
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import prototype_counts, total_budget
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.descents import kmeans_weights
from protolvq.prototypes.glvq.kernels import (
    Cost,
    descend_relational,
    relational_distances,
)
from protolvq.prototypes.glvq.start import (
    WIDTH_PER_SPREAD,
    class_starts,
    spread_of_mu,
    two_nearest,
)
from protolvq.prototypes.table import RelationalGLVQParams
from protolvq.runtime.context import Runtime

_CANDIDATES_PER_KEPT = 4
_FEWEST_CANDIDATES = 128
_MOST_CANDIDATES = 2048
_MOST_OBJECTS = 4000
# Per spread of mu at the start.
_STEEPNESS = 3.0
_NARROWEST = 1e-9
# What a mixture starts with outside its own cluster. A multiplicative step cannot
# leave 0.
_OUTSIDE_SHARE = 0.02

_N_STEPS = 30
# At each step: the share of the descent that is done, and the step's length.
_DONE = np.arange(_N_STEPS) / _N_STEPS
_RATES = 0.3 * (1 - _DONE)
# How far the thinning has got at each step. It leaves steps before it to learn what
# matters, and after it to recover.
_THINNED = np.clip((_DONE - 0.2) / 0.5, 0, 1)


class _Problem(NamedTuple):
    """What the descent works on. Candidates and mixtures are in class order.

    Attributes
    ----------
    candidates : ndarray of shape (n_candidates,)
        The positions in the cohort of the objects that mixtures may draw on.
    labels : ndarray of shape (n_objects,)
        The classes of the objects that the cost sums over.
    counts : ndarray of shape (n_classes,)
        Each class's number of mixtures.
    squares : ndarray of shape (n_candidates, n_objects)
        (dissimilarity / unit) ^ power.
    among : ndarray of shape (n_candidates, n_candidates)
        The same among the candidates, made symmetric.
    unit : float
        The mean dissimilarity, in the data's units.
    power : int
        2, or 1 where the dissimilarities are squared distances already.
    """

    candidates: Ints
    labels: Ints
    counts: Ints
    squares: Floats
    among: Floats
    unit: float
    power: int


def candidates(params: RelationalGLVQParams, cohort: MeasuredCohort) -> ModelFamily:
    """Give the one setting. With nothing to choose, inner folds only calibrate."""
    return ModelFamily(fit, [params])


def fit(
    cohort: MeasuredCohort, settings: Sequence[RelationalGLVQParams], runtime: Runtime
) -> list[FittedModel]:
    """Train a model for each setting."""
    return [_fit_one(cohort, params, runtime) for params in settings]


def _fit_one(
    cohort: MeasuredCohort, params: RelationalGLVQParams, runtime: Runtime
) -> FittedModel:
    rng = runtime.rng()
    counts = prototype_counts(params.prototypes_per_class, cohort.classes)
    budget = total_budget(params.max_prototypes, len(counts), cohort.default_budget)
    # Each mixture needs an object to draw on.
    budget = max(budget, int(counts.sum()))

    pools = _draw_candidates(cohort, counts, budget, rng)
    power = 1 if params.squared else 2
    problem = _measure(cohort, pools, counts, power, rng)
    coefficients = _first_coefficients(problem, pools, rng)
    _descend(problem, coefficients, budget)
    runtime.progress(1, "mixing prototypes")

    kept = np.flatnonzero(coefficients.any(axis=0))
    prototypes = problem.candidates[kept]
    mixtures = _mixtures(problem, coefficients, kept)
    # Objects x prototypes, in multiples of the problem's unit.
    measured = problem.squares[kept].T.astype(np.float64) ** (1 / power)
    identity = np.eye(len(counts))
    crisp = identity[cohort.labels[prototypes]]
    evidence = mixtures.log_evidence(mixtures.shares(measured), crisp)
    return assemble(
        cohort,
        prototypes,
        evidence,
        identity[problem.labels],
        measured * problem.unit,
        algorithm="relational-glvq",
        assignment=replace(mixtures, unit=problem.unit),
        params=params.model_dump() | {"max_prototypes": budget},
    )


def _draw_candidates(
    cohort: MeasuredCohort, counts: Ints, budget: int, rng: np.random.Generator
) -> list[Ints]:
    """Draw each class's pool of candidates, as positions in the cohort."""
    wanted = _CANDIDATES_PER_KEPT * budget
    total = min(max(wanted, _FEWEST_CANDIDATES), _MOST_CANDIDATES)
    per_class = math.ceil(total / len(counts))
    pools = []
    for eligible, count in zip(cohort.eligible_members, counts, strict=True):
        drawn = sample(len(eligible), max(per_class, count), rng)
        pools.append(eligible[drawn])
    return pools


def _measure(
    cohort: MeasuredCohort,
    pools: list[Ints],
    counts: Ints,
    power: int,
    rng: np.random.Generator,
) -> _Problem:
    """Draw the objects that the cost sums over, and measure them to the candidates."""
    candidates = np.concatenate(pools)
    objects = np.union1d(sample(len(cohort), _MOST_OBJECTS, rng), candidates)
    columns = cohort.columns(objects, candidates)
    scale = float(columns.mean()) or 1.0
    squares = np.ascontiguousarray((columns / scale) ** power, np.float32)
    among = squares[:, np.searchsorted(objects, candidates)]
    among = np.ascontiguousarray((among + among.T) / 2)

    # No new object is as near to a candidate as its own patient is, so those cells take
    # the candidate's mean square within its class.
    pool_sizes = [len(pool) for pool in pools]
    usual = np.empty((len(candidates), 1), np.float32)
    for members in _slices(pool_sizes):
        usual[members] = among[members, members].mean(axis=1, keepdims=True)
    np.copyto(squares, usual, where=cohort.related(candidates, objects))

    return _Problem(
        candidates=candidates,
        labels=cohort.labels[objects],
        counts=np.minimum(counts, pool_sizes),
        squares=squares,
        among=among,
        unit=scale * cohort.unit,
        power=power,
    )


def _slices(sizes: Sequence[int] | Ints) -> list[slice]:
    """Give consecutive slices of these sizes."""
    starts = class_starts(np.asarray(sizes))
    return [slice(start, stop) for start, stop in pairwise(starts)]


def _first_coefficients(
    problem: _Problem, pools: list[Ints], rng: np.random.Generator
) -> Floats:
    """Give mixtures x candidates: nearly the centres of clusters within each class."""
    shape = (problem.counts.sum(), len(problem.candidates))
    coefficients = np.zeros(shape, np.float32)
    rows = _slices(problem.counts)
    columns = _slices([len(pool) for pool in pools])
    for code, count in enumerate(problem.counts):
        members = columns[code]
        # A candidate's squares to the others of its class serve as its coordinates.
        clusters = kmeans_weights(problem.among[members, members], count, rng)
        floor = _OUTSIDE_SHARE / len(pools[code])
        coefficients[rows[code], members] = (1 - _OUTSIDE_SHARE) * clusters + floor
    return coefficients


def _descend(problem: _Problem, coefficients: Floats, budget: int) -> None:
    """Train the coefficients in place, and leave at most `budget` candidates in use."""
    starts = class_starts(problem.counts)
    distances, _ = relational_distances(problem.squares, problem.among, coefficients)
    steepness = _STEEPNESS / spread_of_mu(distances, starts)

    # The number in use falls geometrically, from all candidates to the budget.
    n_candidates = len(problem.candidates)
    kept_share = min(1, budget / n_candidates)
    allowed = np.rint(n_candidates * kept_share**_THINNED).astype(np.int64)
    descend_relational(
        squares=problem.squares,
        among=problem.among,
        labels=problem.labels,
        coefficients=coefficients,
        cost=Cost(starts, steepness),
        rates=_RATES,
        allowed=allowed,
    )


def _mixtures(problem: _Problem, coefficients: Floats, kept: Ints) -> Mixtures:
    """Give the rule over the `kept` candidates, for multiples of the problem's unit."""
    mixing = coefficients[:, kept].astype(np.float64)
    mixing /= mixing.sum(axis=1, keepdims=True)
    # d(x, a) = sum_i a_i S(x, i) - a' S a / 2, for each row a of `mixing`.
    among = problem.among[kept][:, kept]
    spreads = ((mixing @ among) * mixing).sum(axis=1) / 2
    distances = mixing @ problem.squares[kept] - spreads[:, None]

    first, second = two_nearest(distances, class_starts(problem.counts))
    typical_gap = float(np.sqrt(np.mean((second - first) ** 2)))
    classes = np.arange(len(problem.counts))
    return Mixtures(
        coefficients=mixing,
        spreads=spreads,
        owners=np.repeat(classes, problem.counts),
        unit=1.0,
        power=problem.power,
        width=max(WIDTH_PER_SPREAD * typical_gap, _NARROWEST),
    )
