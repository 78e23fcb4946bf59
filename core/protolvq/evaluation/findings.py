"""What matters to a model, and in which direction.

These are the markers that speak for its training objects' own classes.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from protolvq.answering.explanation import contest, runner_up
from protolvq.dataset.arrays import Floats, Ints, mid_ranks
from protolvq.evaluation.roc import Ranking
from protolvq.learn.selection import Trained, Trial
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.space import ModelNames
from protolvq.model.covariates import CovariateTerm
from protolvq.model.evidence.findings import Finding, Findings, PanelSize
from protolvq.model.rule import Model
from protolvq.prototypes.median.sampling import balanced_sample

# About this many objects are explained, to find the markers.
_OBJECTS_EXPLAINED = 120
# About this many are read, to find the class in which each marker is highest.
_OBJECTS_READ = 20 * _OBJECTS_EXPLAINED
# How many terms of each explanation count.
_MOST_TERMS = 200
# How many markers are listed.
_MOST_MARKERS = 64
# Of a marker with categories, only the commonest are considered.
_MOST_CATEGORIES = 20
# The least relevance of a covariate, so that every one is listed.
_SMALLEST_RELEVANCE = 1e-12
# Keeps a class without any reading from dividing by 0.
_SMALLEST_MASS = 1e-12


class _Explained(NamedTuple):
    """Some training objects, each set between its own class and its likeliest rival."""

    positions: Ints
    dissimilarities: Floats
    labels: list[int]
    rivals: list[int]


class _Association(NamedTuple):
    """How strongly a marker goes with a class; and which category does, if any."""

    strength: float
    class_code: int
    level: str | None


def findings(
    trained: Trained,
    cohort: MeasuredCohort,
    covariates: np.ndarray | None,
    features: list[str] | None,
) -> Findings:
    """Explain a sample of the training objects, and add the explanations up.

    Each is explained as a member of its own class, whatever label the model gives it.
    """
    model = trained.model
    rng = np.random.default_rng(0)
    one_per_class = np.ones(len(cohort.classes), int)
    to_explain = balanced_sample(cohort.members, _OBJECTS_EXPLAINED, one_per_class, rng)
    to_read = balanced_sample(cohort.members, _OBJECTS_READ, one_per_class, rng)
    explained = _find_rivals(model, cohort, covariates, to_explain)

    result = Findings(markers=[], panel_sizes=[])
    if model.picks_markers:
        result.panel_sizes = _panel_sizes(trained.trials, cohort)
    if model.space is not None:
        result.markers = _marker_findings(model, cohort, features, explained, to_read)
    if model.covariates is not None and covariates is not None:
        result.covariates = _covariate_findings(
            model.covariates, cohort, covariates, explained, to_read
        )
    return result


def _find_rivals(
    model: Model, cohort: MeasuredCohort, covariates: np.ndarray | None, positions: Ints
) -> _Explained:
    dissimilarities = cohort.measure(model)[positions]
    labels = cohort.labels[positions].tolist()
    if covariates is not None:
        covariates = covariates[positions]
    responsibilities = model.responsibilities(dissimilarities, covariates)
    rivals = list(map(runner_up, responsibilities, labels))
    return _Explained(positions, dissimilarities, labels, rivals)


def _marker_findings(
    model: Model,
    cohort: MeasuredCohort,
    features: list[str] | None,
    explained: _Explained,
    to_read: Ints,
) -> list[Finding]:
    space = model.input_space
    # Only the features' names matter here.
    unnamed_prototypes = [""] * explained.dissimilarities.shape[1]
    names = ModelNames("", unnamed_prototypes, features)

    values = cohort.values[cohort.rows[explained.positions]]
    contests = [
        contest(
            model,
            measured,
            label=explained.labels[row],
            rival=explained.rivals[row],
            value=values[row : row + 1],
            most=_MOST_TERMS,
        )
        for row, measured in enumerate(explained.dissimilarities)
    ]
    read = partial(space.levels, cohort.values[cohort.rows[to_read]], names=names)
    totals = space.weigh(contests, names)
    return _leading_findings(totals, read, cohort, to_read)


def _covariate_findings(
    term: CovariateTerm,
    cohort: MeasuredCohort,
    covariates: np.ndarray,
    explained: _Explained,
    to_read: Ints,
) -> list[Finding]:
    by_object = []
    objects = zip(explained.positions, explained.labels, explained.rivals, strict=True)
    for position, label, rival in objects:
        _, terms = term.scorer.terms(covariates[[position]], label, rival)
        by_object.append(terms)
    sums = np.maximum(np.sum(by_object, axis=0), _SMALLEST_RELEVANCE)
    totals = dict(zip(term.names, sums.tolist(), strict=True))

    def read(names: list[str]) -> list[np.ndarray]:
        rows = covariates[to_read]
        return [term.schema.levels(rows, term.names.index(name)) for name in names]

    return _leading_findings(totals, read, cohort, to_read)


def _leading_findings(
    totals: Mapping[str, float],
    read: Callable[[list[str]], list[np.ndarray]],
    cohort: MeasuredCohort,
    positions: Ints,
) -> list[Finding]:
    """List the markers with the largest totals, and the class that each is highest in.

    `read` gives the named markers' readings for the objects at `positions`. So the
    direction is the cohort's own. That of the prototypes, which are few, can be the
    reverse.
    """
    names = [name for name, total in totals.items() if total > 0]
    names.sort(key=lambda name: -totals[name])
    grand_total = sum(totals[name] for name in names)
    names = names[:_MOST_MARKERS]

    leading = []
    for name, readings in zip(names, read(names), strict=True):
        strength, code, level = _association(readings, cohort.masses[positions])
        finding = Finding(
            name=name,
            relevance=totals[name] / grand_total,
            higher_in=cohort.classes[code] if strength > 0 else None,
            level=level,
        )
        leading.append(finding)
    return leading


def _association(readings: np.ndarray, masses: Floats) -> _Association:
    """Find the class whose mean reading most exceeds the median class's.

    Numbers are read as their percentiles, and each category as 0 or 1. A marker with
    several columns counts by its strongest. `masses` is objects x classes.
    """
    if readings.ndim == 2:
        by_column = [_association(column, masses) for column in readings.T]
        return max(by_column, key=lambda association: association.strength)

    # The table is levels x objects. Numbers have one level, which has no name.
    levels: list[str | None]
    table: Floats
    if readings.dtype == object:
        frequencies = Counter(reading for reading in readings if reading)
        levels = [level for level, _ in frequencies.most_common(_MOST_CATEGORIES)]
        table = np.array([readings == level for level in levels], np.float64)
    else:
        is_known = ~np.isnan(readings)
        masses = masses[is_known]
        _, ranks, counts = np.unique(
            readings[is_known], return_inverse=True, return_counts=True
        )
        levels = [None]
        table = mid_ranks(counts)[None, ranks]
    if not table.size:
        return _Association(strength=0.0, class_code=0, level=None)

    # Levels x classes.
    means = table @ masses / np.maximum(masses.sum(axis=0), _SMALLEST_MASS)
    excess = means - np.median(means, axis=1, keepdims=True)
    excess = np.where(masses.any(axis=0), excess, 0)
    level, code = np.unravel_index(excess.argmax(), excess.shape)
    return _Association(float(excess.max()), int(code), levels[level])


def _panel_sizes(trials: Sequence[Trial], cohort: MeasuredCohort) -> list[PanelSize]:
    """Tell how each size of panel, and the card, did on the inner folds."""
    sizes = []
    for trial in trials:
        if not trial.outline.n_markers:
            continue
        labels = cohort.labels[trial.indices]
        weights = cohort.known_masses[trial.indices].sum(axis=1)
        areas = [
            Ranking(scores, labels == code, weights).area()
            for code, scores in enumerate(trial.responsibilities.T)
        ]
        is_right = trial.responsibilities.argmax(axis=1) == labels
        size = PanelSize(
            algorithm=trial.outline.algorithm,
            features=trial.outline.n_markers,
            prototypes=trial.outline.n_prototypes,
            auroc=float(np.nanmean(areas)),
            accuracy=float(np.average(is_right, weights=weights)),
            is_chosen=trial.is_chosen,
            **trial.standing._asdict(),
        )
        # A table with few markers gives the same panel at several sizes.
        same = size.model_copy(update={"is_chosen": True})
        if size not in sizes and same not in sizes:
            sizes.append(size)
    return sizes
