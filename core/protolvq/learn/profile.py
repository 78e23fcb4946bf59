"""Learns a model's `Profile` from the training objects' rows."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from protolvq.dataset.arrays import Floats, Ints, mid_ranks, sample
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.model.profile import (
    NO_LIMIT,
    Gaussian,
    Profile,
    disorder,
    nearness,
    strangeness,
)
from protolvq.model.rule import Model

_MOST_ROWS = 2000
_FOLDS = 5
_KNOTS = 200
_EXAMPLES = 128
# With fewer rows, the largest held-out value says little about the next one, so only gross faults are flagged.
_FEW_ROWS = 40


def _shrunk(rows: Floats, *, towards_scatter: bool) -> Gaussian:
    """The covariance is shrunk by Ledoit and Wolf's rule, or else only as far as few rows make it necessary."""
    mean, (count, size) = rows.mean(axis=0), rows.shape
    centred = rows - mean
    covariance = centred.T @ centred / count
    scale = float(np.trace(covariance)) / size
    share = min(1.0, (size / count) ** 2 / 4)
    if towards_scatter:
        distance = ((covariance - scale * np.eye(size)) ** 2).sum()
        noise = (((centred**2).sum(axis=1) ** 2).mean() - (covariance**2).sum()) / count
        share = float(np.clip(noise / max(distance, 1e-300), share, 1))
    # The last term stands for the caller's rounding, where the cells would otherwise fix each other exactly.
    return Gaussian(
        mean, (1 - share) * covariance + ((share + 1e-3) * scale + 1e-5) * np.eye(size)
    )


def _centred(scores: Floats) -> Floats:
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _normal_scores(rows: Floats) -> tuple[Floats, Floats]:
    """Tied cells share the score of their middle rank."""
    values, counts = np.unique(rows, return_counts=True)
    scores = ndtri(mid_ranks(counts))
    kept = np.unique(
        np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)).clip(
            0, len(scores) - 1
        )
    )
    return values[kept], scores[kept]


def _held_out(rows: Floats, scores: Floats, units: Ints) -> tuple[Floats, Floats]:
    """Each row's strangeness and disorder, by a profile that never saw its patient."""
    found, fold_of = (
        np.zeros((2, len(rows))),
        np.unique(units, return_inverse=True)[1] % _FOLDS,
    )
    for out in (fold_of == fold for fold in np.unique(fold_of)):
        if not out.all():
            found[0, out] = strangeness(
                rows[out], _shrunk(rows[~out], towards_scatter=False)
            )
            found[1, out] = disorder(
                scores[out], _shrunk(_centred(scores[~out]), towards_scatter=True)
            )
    return found[0], found[1]


def _high(values: Floats, share: float) -> float:
    """The value that a new one exceeds with about this chance, or else the largest."""
    return float(np.quantile(values, 1 - share, method="weibull"))


def _examples(rows: Floats, among: Floats, rng: np.random.Generator) -> Floats:
    """Where objects are few the prototypes count too, each as far from itself as from its nearest neighbour."""
    own = as_if_new(among, np.eye(len(among), dtype=bool))
    return np.concatenate([rng.permutation(rows), own])[: max(_EXAMPLES, len(among))]


def learn_profile(
    dissimilarities: Floats,
    among: Floats,
    units: Ints,
    rng: np.random.Generator,
    *,
    checks_order: bool,
) -> Profile:
    """Learn from objects x prototypes, which should not hold the prototypes' own rows. `units` are patients."""
    cells = np.concatenate([dissimilarities.ravel(), among.ravel()])
    unit = float(np.median(cells[cells > 0])) if cells.any() else 1.0
    # Ties must stay ties at any scale, or rounding would decide their normal scores.
    rows, among = (
        np.minimum(each / unit, 1e30).astype(np.float32).astype(float)
        for each in (dissimilarities, among)
    )
    knots, normal_scores = _normal_scores(rows)
    scores = np.interp(rows, knots, normal_scores)
    pattern = _shrunk(_centred(scores), towards_scatter=True)
    strange, disordered = _held_out(rows, scores, units)
    # Where shuffled rows stand well clear, the limit moves out towards them and spares true rows.
    shuffled = float(np.quantile(disorder(rng.permuted(scores, axis=1), pattern), 0.01))
    order_limit, patients = _high(disordered, 0.01), len(np.unique(units))
    limits = [
        1.05 * max(1, _high(nearness(rows, among), 0.002)),
        1.3
        * max(1, _FEW_ROWS / patients) ** 2
        * max(_high(strange, 0.002), 3 * len(among) + 10),
        max(order_limit, (order_limit + shuffled) / 2)
        if checks_order and patients >= _FEW_ROWS and len(among) > 2
        else NO_LIMIT,
    ]
    return Profile(
        unit=unit,
        among=among,
        twin_within=float(np.median(rows.min(axis=1))) / 3,
        cells=_shrunk(rows, towards_scatter=False),
        knots=knots,
        normal_scores=normal_scores,
        pattern=pattern,
        limits=np.array(limits),
        usual_disorder=_high(disordered, 0.1) if patients >= _FEW_ROWS else NO_LIMIT,
        examples=_examples(rows, among, rng),
        n_objects=len(rows) + len(among),
    )


def with_profile(
    model: Model, cohort: MeasuredCohort, rng: np.random.Generator
) -> Model:
    """Give the model its checks of new rows. `cohort` is the prepared one that it was trained on."""
    measured, own = cohort.measure(model), np.zeros(len(cohort), bool)
    places = (
        np.empty(0, np.int64)
        if model.prototype_indices is None
        else cohort.positions(model.prototype_indices)
    )
    own[places], cases = True, model.input_space.cases()
    among = measured[places] if cases is None else model.input_space.measure(cases)
    others = (
        np.flatnonzero(~own) if (~own).sum() >= len(among) else np.arange(len(cohort))
    )
    others = others[sample(len(others), _MOST_ROWS, rng)]
    units = others if cohort.groups is None else cohort.groups[others]
    # A model that measures for itself seldom meets columns out of order, so it is spared that check's false alarms.
    profile = learn_profile(
        measured[others], among, units, rng, checks_order=model.space is None
    )
    return replace(model, profile=profile, checks=cohort.fit_checks(model.space))
