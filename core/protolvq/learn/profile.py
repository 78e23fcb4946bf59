"""Learns a model's `Profile`: what its training objects' dissimilarities look like."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from protolvq.dataset.arrays import Floats, Ints, mid_ranks, sample
from protolvq.measures.card import CardSpace, dissimilarities_of
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.model.profile import (
    CHECKS,
    NO_LIMIT,
    Gaussian,
    Profile,
    disorder,
    scaled_mahalanobis,
    triangle_ratio,
)
from protolvq.model.rule import Model
from protolvq.prototypes.calibration import outlier_limit

_MOST_ROWS = 2000
_FOLDS = 5
_KNOTS = 200
_EXAMPLES = 128
# In units of the typical cell.
_PANEL_DECIMALS = 2
# Divided by the number of objects, the share that a panel adds to the first limit.
_PANEL_TRIANGLE_ROOM = 5
# With fewer patients, the largest held-out value says little about the next one, so
# only gross faults are flagged.
_FEW_PATIENTS = 40
# The share of true rows that may lie past a limit, before the limit is widened.
_FALSE_ALARMS = 0.002
_FALSE_ALARMS_OF_ORDER = 0.01
# Factors on the three limits of `Profile`, since new objects lie farther out.
_ROOM_FOR_RARE_CLASSES = np.array([1.05, 1.5, 1])


def with_profile(
    model: Model, cohort: MeasuredCohort, rng: np.random.Generator
) -> Model:
    """Give a model its checks of new objects, from its own training cohort."""
    if isinstance(model.space, CardSpace):
        profile = _for_card(model.space, rng)
        return replace(model, profile=profile, checks=cohort.fit_checks(model.space))

    measured = cohort.measure(model)
    prototypes: Ints = np.empty(0, np.int64)
    if model.prototype_indices is not None:
        prototypes = cohort.positions(model.prototype_indices)
    cases = model.input_space.cases()
    # A panel's cases only stand near their patients, who must pass as duplicates.
    if cases is None or model.algorithm == "panel":
        among = measured[prototypes]
    else:
        among = model.input_space.measure(cases)

    # The prototypes' own rows are unlike a new object's, and count only where needed.
    others = np.delete(np.arange(len(cohort)), prototypes)
    if len(others) < len(among):
        others = np.arange(len(cohort))
    others = others[sample(len(others), _MOST_ROWS, rng)]

    # A model that measures for itself seldom meets columns out of order, so it is
    # spared that check's false alarms.
    checks_order = model.space is None
    profile = learn_profile(
        measured[others], among, cohort.patients[others], rng, checks_order=checks_order
    )
    if model.algorithm == "panel":
        profile = _for_panel(profile)
    model = replace(model, profile=profile, checks=cohort.fit_checks(model.space))
    if cohort.is_rare.any():
        model = _admitting(model, profile, measured[cohort.is_rare])
    return model


def _for_card(space: CardSpace, rng: np.random.Generator) -> Profile:
    """Give a profile that every total passes, and that holds no patient's."""
    totals = np.linspace(0, space.highest_total, _EXAMPLES)
    rows = dissimilarities_of(totals, space.highest_total, space.positive)
    among = space.measure(space.rows)
    return learn_profile(rows, among, np.arange(len(rows)), rng, checks_order=False)


def _for_panel(profile: Profile) -> Profile:
    """Round a panel's stored rows, and allow for its measure being no metric."""
    # Each case has weights of its own, so few rows show little of the triangle's limit.
    limits = profile.limits * [1 + _PANEL_TRIANGLE_ROOM / profile.n_objects, 1, 1]
    # With those weights, exact rows would give back their patients' values.
    return replace(
        profile,
        limits=limits,
        among=profile.among.round(_PANEL_DECIMALS),
        examples=profile.examples.round(_PANEL_DECIMALS),
    )


def _admitting(model: Model, profile: Profile, of_rare_classes: Floats) -> Model:
    """Widen the limits until they hold for the objects of rare classes too.

    Limits that flag one object in a hundred may otherwise flag much of such a class.
    """
    rows = profile.scaled(of_rare_classes)
    statistics = [profile.statistic(check, rows) for check in CHECKS]
    highest = [_exceeded_by(_FALSE_ALARMS, values) for values in statistics]
    limits = np.maximum(profile.limits, _ROOM_FOR_RARE_CLASSES * np.array(highest))
    return replace(
        model,
        profile=replace(profile, limits=limits.clip(max=NO_LIMIT)),
        outlier_above=max(model.outlier_above, outlier_limit(of_rare_classes)),
    )


def learn_profile(
    dissimilarities: Floats,
    among: Floats,
    patients: Ints,
    rng: np.random.Generator,
    *,
    checks_order: bool,
) -> Profile:
    """Learn a profile, with the limits that a new row must keep.

    Parameters
    ----------
    dissimilarities : ndarray
        Objects x prototypes. It should not hold the prototypes' own rows.
    among : ndarray
        Prototypes x prototypes.
    patients : ndarray
        Each object's patient.
    rng : Generator
        For shuffled rows, and for the examples.
    checks_order : bool
        Whether to flag rows whose cells seem to be in another order.
    """
    cells = np.concatenate([dissimilarities.ravel(), among.ravel()])
    unit = float(np.median(cells[cells > 0])) if cells.any() else 1.0
    rows = _in_units(dissimilarities, unit)
    among = _in_units(among, unit)

    knots, normal_scores = _normal_scores(rows)
    scores = np.interp(rows, knots, normal_scores)
    pattern = _gaussian(_centred(scores), ledoit_wolf=True)
    held_out_distances, held_out_disorder = _held_out(rows, scores, patients)
    shuffled_disorder = disorder(rng.permuted(scores, axis=1), pattern)

    n_patients = len(np.unique(patients))
    triangle_limit = 1.05 * max(
        1, _exceeded_by(_FALSE_ALARMS, triangle_ratio(rows, among))
    )
    mahalanobis_limit = _mahalanobis_limit(held_out_distances, n_patients, len(among))
    disorder_limit = NO_LIMIT
    usual_disorder = NO_LIMIT
    if n_patients >= _FEW_PATIENTS:
        usual_disorder = _exceeded_by(0.1, held_out_disorder)
        if checks_order and len(among) > 2:
            disorder_limit = _disorder_limit(held_out_disorder, shuffled_disorder)

    return Profile(
        unit=unit,
        among=among,
        twin_within=float(np.median(rows.min(axis=1))) / 3,
        cells=_gaussian(rows, ledoit_wolf=False),
        knots=knots,
        normal_scores=normal_scores,
        pattern=pattern,
        limits=np.array([triangle_limit, mahalanobis_limit, disorder_limit]),
        usual_disorder=usual_disorder,
        examples=_examples(rows, among, rng),
        n_objects=len(rows) + len(among),
    )


def _in_units(dissimilarities: Floats, unit: float) -> Floats:
    """Divide by the unit, and round to single precision.

    Ties must stay ties at any scale, or rounding would decide their normal scores.
    """
    scaled: Floats = np.minimum(dissimilarities / unit, 1e30)
    return scaled.astype(np.float32).astype(float)


def _gaussian(rows: Floats, *, ledoit_wolf: bool) -> Gaussian:
    """Fit a Gaussian whose covariance S is shrunk: (1 - a) S + a * mean variance * I.

    The share a is at least what few rows make necessary. With `ledoit_wolf` it may be
    more, by the rule of Ledoit and Wolf (2004).
    """
    n_rows, n_cells = rows.shape
    mean = rows.mean(axis=0)
    centred = rows - mean
    covariance = centred.T @ centred / n_rows
    mean_variance = float(np.trace(covariance)) / n_cells

    shrinkage = min(1.0, (n_cells / n_rows) ** 2 / 4)
    if ledoit_wolf:
        squared_covariances = np.vdot(covariance, covariance)
        from_target = squared_covariances - n_cells * mean_variance**2
        squared_norms = np.vecdot(centred, centred)
        sampling_error = ((squared_norms**2).mean() - squared_covariances) / n_rows
        optimal = sampling_error / max(from_target, 1e-300)
        shrinkage = float(np.clip(optimal, shrinkage, 1))

    # The two small terms stand for the caller's rounding, where the cells would
    # otherwise fix each other exactly.
    ridge = (shrinkage + 1e-3) * mean_variance + 1e-5
    covariance *= 1 - shrinkage
    covariance[np.diag_indices(n_cells)] += ridge
    return Gaussian(mean, covariance)


def _centred(scores: Floats) -> Floats:
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _normal_scores(rows: Floats) -> tuple[Floats, Floats]:
    """Give the knots of a rising function that makes the cells normal, and its values.

    Tied cells share the score of their middle rank.
    """
    values, counts = np.unique(rows, return_counts=True)
    scores = ndtri(mid_ranks(counts))
    evenly_spaced = np.linspace(scores[0], scores[-1], _KNOTS)
    places = np.searchsorted(scores, evenly_spaced).clip(0, len(scores) - 1)
    knots = np.unique(places)
    return values[knots], scores[knots]


def _held_out(rows: Floats, scores: Floats, patients: Ints) -> tuple[Floats, Floats]:
    """Give each row's Mahalanobis distance and disorder, without its own patient."""
    _, patient_numbers = np.unique(patients, return_inverse=True)
    fold_of = patient_numbers % _FOLDS
    centred_scores = _centred(scores)
    distances = np.zeros(len(rows))
    disordered = np.zeros(len(rows))
    for fold in np.unique(fold_of):
        is_test = fold_of == fold
        if is_test.all():
            continue
        cells = _gaussian(rows[~is_test], ledoit_wolf=False)
        distances[is_test] = scaled_mahalanobis(rows[is_test], cells)
        pattern = _gaussian(centred_scores[~is_test], ledoit_wolf=True)
        disordered[is_test] = disorder(scores[is_test], pattern)
    return distances, disordered


def _exceeded_by(share: float, values: Floats) -> float:
    """Give the value that about this share of new ones exceed, or else the largest."""
    return float(np.quantile(values, 1 - share, method="weibull"))


def _mahalanobis_limit(held_out: Floats, n_patients: int, n_prototypes: int) -> float:
    # A Gaussian row's squared Mahalanobis distance averages the number of its cells.
    least = 3 * n_prototypes + 10
    limit = max(_exceeded_by(_FALSE_ALARMS, held_out), least)
    for_few_patients = max(1, _FEW_PATIENTS / n_patients) ** 2
    return 1.3 * for_few_patients * limit


def _disorder_limit(held_out: Floats, shuffled: Floats) -> float:
    """Where shuffled rows stand well clear, go halfway to them, to spare true rows."""
    of_true_rows = _exceeded_by(_FALSE_ALARMS_OF_ORDER, held_out)
    of_shuffled_rows = float(np.quantile(shuffled, 0.01))
    halfway = (of_true_rows + of_shuffled_rows) / 2
    return max(of_true_rows, halfway)


def _examples(rows: Floats, among: Floats, rng: np.random.Generator) -> Floats:
    """Draw the rows from which partial rows are completed.

    Where objects are few the prototypes count too, each as far from itself as from its
    nearest neighbour.
    """
    of_prototypes = as_if_new(among, np.eye(len(among), dtype=bool))
    examples = np.concatenate([rng.permutation(rows), of_prototypes])
    return examples[: max(_EXAMPLES, len(among))]
