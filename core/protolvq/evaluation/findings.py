"""What matters to a model: the markers that speak for its training objects' own classes, and in which direction."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from protolvq.answering.explanation import contest, runner_up
from protolvq.dataset.arrays import Floats, Ints, mid_ranks
from protolvq.evaluation.roc import Ranking
from protolvq.learn.selection import Trained, Trial
from protolvq.measures.cohort import MeasuredCohort
from protolvq.measures.space import ModelNames
from protolvq.model.evidence.findings import Finding, Findings, PanelSize
from protolvq.prototypes.median.sampling import balanced_sample

_MOST_OBJECTS = 120
_MOST_MARKERS = 64
_MOST_TERMS = 200


def _association(readings: np.ndarray, masses: Floats) -> tuple[float, int, str | None]:
    """How strongly a marker goes with a class, that class, and the category that does where it has categories."""
    if readings.ndim == 2:
        return max(
            (_association(column, masses) for column in readings.T),
            key=lambda each: each[0],
        )
    levels: list[str | None] = [None]
    table: Floats
    if readings.dtype == object:
        levels = [level for level, _ in Counter(filter(None, readings)).most_common(20)]
        table = np.array([readings == level for level in levels], np.float64)
    else:
        masses, readings = masses[~np.isnan(readings)], readings[~np.isnan(readings)]
        _, places, counts = np.unique(readings, return_inverse=True, return_counts=True)
        table = mid_ranks(counts)[None, places]
    if not table.size:
        return 0.0, 0, None
    means = table @ masses / np.maximum(masses.sum(axis=0), 1e-12)
    excess = np.where(
        masses.any(axis=0), means - np.median(means, axis=1, keepdims=True), 0
    )
    level, code = np.unravel_index(excess.argmax(), excess.shape)
    return float(excess.max()), int(code), levels[level]


def _listed(
    totals: Mapping[str, float],
    levels: Callable[[list[str]], list[np.ndarray]],
    cohort: MeasuredCohort,
    rows: Ints,
) -> list[Finding]:
    """The direction is the cohort's own. That of the prototypes, which are few, can be the reverse."""
    names = sorted(
        (name for name in totals if totals[name] > 0), key=lambda name: -totals[name]
    )
    whole, names = sum(totals[name] for name in names), names[:_MOST_MARKERS]
    found = [_association(readings, cohort.masses[rows]) for readings in levels(names)]
    return [
        Finding(
            name=name,
            relevance=totals[name] / whole,
            higher_in=cohort.classes[code] if strength > 0 else None,
            level=level,
        )
        for name, (strength, code, level) in zip(names, found, strict=True)
    ]


def _panel_sizes(trials: Sequence[Trial], cohort: MeasuredCohort) -> list[PanelSize]:
    def figures(trial: Trial) -> PanelSize:
        labels, setting = cohort.labels[trial.positions], cast(Any, trial.setting)
        areas = [
            Ranking(scores, labels == code).area()
            for code, scores in enumerate(trial.responsibilities.T)
        ]
        return PanelSize(
            features=setting.features,
            prototypes=setting.cases,
            auroc=float(np.nanmean(areas)),
            accuracy=float((trial.responsibilities.argmax(axis=1) == labels).mean()),
            is_chosen=trial.is_chosen,
        )

    return [figures(trial) for trial in trials if hasattr(trial.setting, "features")]


def findings(
    trained: Trained,
    cohort: MeasuredCohort,
    covariates: np.ndarray | None,
    features: list[str] | None,
) -> Findings:
    """Explain a sample of the training objects, each as a member of its own class, and add the explanations up."""
    model, rng = trained.model, np.random.default_rng(0)
    space, term, fewest = (
        model.input_space,
        model.covariates,
        np.ones(len(cohort.classes), int),
    )
    rows, read = (
        balanced_sample(cohort.members, most, fewest, rng)
        for most in (_MOST_OBJECTS, 20 * _MOST_OBJECTS)
    )
    measured, labels = cohort.measure(model)[rows], cohort.labels[rows].tolist()
    rivals = list(
        map(
            runner_up,
            model.responsibilities(
                measured, None if covariates is None else covariates[rows]
            ),
            labels,
        )
    )
    found = Findings(
        markers=[],
        panel_sizes=_panel_sizes(trained.trials, cohort)
        if model.algorithm == "panel"
        else [],
    )
    if model.space is not None:
        names, values = (
            ModelNames("", [""] * measured.shape[1], features),
            cohort.values[cohort.rows[rows]],
        )
        contests = [
            contest(
                model, measured[i], labels[i], rivals[i], values[i : i + 1], _MOST_TERMS
            )
            for i in range(len(rows))
        ]
        levels = partial(space.levels, cohort.values[cohort.rows[read]], names=names)
        found.markers = _listed(space.weigh(contests, names), levels, cohort, read)
    if term is not None and covariates is not None:
        totals = np.sum(
            [
                term.scorer.terms(covariates[[row]], *pair)[1]
                for row, *pair in zip(rows, labels, rivals, strict=True)
            ],
            axis=0,
        )
        found.covariates = _listed(
            dict(zip(term.names, np.maximum(totals, 1e-12).tolist(), strict=True)),
            lambda listed: [
                term.schema.levels(covariates[read], term.names.index(name))
                for name in listed
            ],
            cohort,
            read,
        )
    return found
