"""The parts of a report that follow from the design of the study.

They are the figures per patient, per site and over repeats, and of simpler models.
"""

from collections.abc import Sequence

import numpy as np

from protolvq.answering.patients import pool_by_group
from protolvq.dataset.arrays import Ints
from protolvq.evaluation.curves import calibration_line
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.paired import auroc_difference
from protolvq.evaluation.report_types import (
    Baseline,
    Comparator,
    CovariateFigures,
    EventsPerMarker,
    PatientFigures,
    Repeats,
    SiteFigures,
    Spread,
)
from protolvq.model.evidence.held_out import HeldOut


def patient_figures(
    outcomes: Outcomes, classes: list[str], unclassified_below: float
) -> PatientFigures | None:
    """Judge one answer per group.

    None where there are no groups, or none has a single true class.
    """
    if outcomes.groups is None:
        return None
    _, first_rows, groups = np.unique(
        outcomes.groups, return_index=True, return_inverse=True
    )
    truth = outcomes.truth[first_rows]
    differs_from_first = outcomes.truth != truth[groups]
    follow_up = outcomes.follow_up
    if follow_up is not None:
        # Samples from two visits have two times, and so are about two horizons.
        differs_from_first |= follow_up.times != follow_up.times[first_rows][groups]
        follow_up = follow_up.subset(first_rows)
    is_mixed = np.bincount(groups, weights=differs_from_first) > 0
    if is_mixed.all():
        return None

    means, outlier = pool_by_group(outcomes.responsibilities, outcomes.outlier, groups)
    # A group lies within one fold, so its first row's threshold is its own.
    thresholds = np.broadcast_to(outcomes.threshold, len(groups))[first_rows]
    held_out = HeldOut(truth, None, means, follow_up=follow_up)
    pooled = Outcomes.decided(held_out, outlier, outcomes.positive, thresholds)
    patients = pooled.stratum(~is_mixed)
    if patients is None:
        return None
    classified = patients.classified(unclassified_below)
    return PatientFigures(
        mixed=int(is_mixed.sum()),
        unclassified_rate=float(1 - classified.mean()),
        confusion=patients.confusion(classes, unclassified_below),
        **dict(patients.performance()),
    )


def site_figures(
    outcomes: Outcomes, classes: list[str], site_of: Ints, names: list[str]
) -> dict[str, SiteFigures]:
    """Judge each site by itself. `site_of` is each object's position in `names`."""
    sites = {name: outcomes.stratum(site_of == code) for code, name in enumerate(names)}
    return {name: _one_site(site, classes) for name, site in sites.items() if site}


def _one_site(site: Outcomes, classes: list[str]) -> SiteFigures:
    intercept = None
    if site.positive is not None:
        objects, truth, weights, _ = site.weighted_rows
        is_case = truth == site.positive
        _, intercept = calibration_line(
            site.risks[objects], is_case, 1.0 if weights is None else weights
        )
    class_sizes = site.class_sizes().tolist()
    return SiteFigures(
        classes=dict(zip(classes, class_sizes, strict=True)),
        calibration_intercept=intercept,
        **dict(site.performance()),
    )


def repeat_figures(repeats: Sequence[Outcomes]) -> Repeats:
    """Give the spread of the headline figures over two or more repeats."""
    performances = [outcomes.performance() for outcomes in repeats]
    spreads = {}
    for name in Repeats.model_fields:
        if name != "count":
            values = [getattr(performance, name).value for performance in performances]
            spreads[name] = _spread(values)
    return Repeats(count=len(repeats), **spreads)


def _spread(values: list[float]) -> Spread:
    return Spread(
        values=values,
        mean=float(np.mean(values)),
        sd=float(np.std(values, ddof=1)),
        lowest=min(values),
        highest=max(values),
    )


def events_per_marker(
    outcomes: Outcomes, classes: list[str], n_candidates: int
) -> EventsPerMarker:
    """Set the smallest class's patients against the markers that training had."""
    units = outcomes.class_units()
    n_events = int(units.min())
    return EventsPerMarker(
        value=n_events / n_candidates,
        events=n_events,
        smallest_class=classes[int(units.argmin())],
        candidates=n_candidates,
    )


def baseline_figures(name: str, outcomes: Outcomes) -> Baseline:
    """Give the figures of a simpler model on the same folds."""
    performance = outcomes.performance()
    return Baseline(name=name, auroc=performance.auroc, accuracy=performance.accuracy)


def comparator_figures(name: str, outcomes: Outcomes, theirs: Outcomes) -> Comparator:
    """Give the figures of another model, and how far the model's AUROC exceeds its."""
    return Comparator(
        brier=theirs.brier,
        auroc_difference=auroc_difference(outcomes, theirs),
        **dict(baseline_figures(name, theirs)),
    )


def covariate_figures(outcomes: Outcomes, alone: Outcomes) -> CovariateFigures:
    """Tell what the samples add to a model of the covariates `alone`."""
    return CovariateFigures(
        alone=baseline_figures("covariates alone", alone),
        added_auroc=auroc_difference(outcomes, alone),
    )
